/* A process's output under the API key. These followers only watch: any number may, and none holds
 * the process back. With follow=false, a first short attach finds where the output ends now. */
#include "common/core/text.h"
#include "frames.h"
#include "native.h"
#include "processes.h"
#include "web/sse.h"
#include "web/steps.h"

struct process_feed {
    struct request *request;
    struct attach_request attach;
    struct stream *probe;
    struct follower *follower;
    uint64_t stop_offset; /* UINT64_MAX: at the exit */
    bool follows;
    bool has_exited;
    bool has_begun;
};

static void release(void *context)
{
    AUTO_FREE struct process_feed *feed = context;
    stream_close(feed->probe, NULL);
    follower_close(feed->follower);
}

static void send_frame(struct process_feed *feed, uint64_t id, json_t *frame)
{
    sse_send_json(feed->request, frame_type(frame), id, frame);
}

static void close_feed(struct process_feed *feed, const char *reason)
{
    send_frame(feed, SSE_NO_ID, frame_closed(reason));
    request_finish(feed->request);
}

static void stop_if_reached(struct process_feed *feed, uint64_t offset)
{
    if (offset >= feed->stop_offset) {
        close_feed(feed, "backend_closed");
    }
}

static void on_start(void *context, const struct process_info *process)
{
    struct process_feed *feed = context;
    feed->has_begun = true;
    sse_start(feed->request, 200);
    send_frame(feed, SSE_NO_ID, frame_process_started(process));
    stop_if_reached(feed, feed->attach.offset);
}

static void on_output(void *context, const struct output_piece *piece)
{
    struct process_feed *feed = context;
    if (!sse_send(feed->request, frame_output_type(piece), piece->end_offset,
                  frame_output(piece, false))) {
        follower_pause(feed->follower);
    }
    stop_if_reached(feed, piece->end_offset);
}

static void on_gap(void *context, uint64_t offset)
{
    send_frame(context, offset, frame_resync_required("cursor_out_of_window"));
    stop_if_reached(context, offset);
}

static void on_end(void *context, const struct process_exit *exit, const struct error *err)
{
    struct process_feed *feed = context;
    if (!feed->has_begun) {
        request_fail(feed->request, err);
    } else if (err != NULL) {
        send_frame(feed, SSE_NO_ID, frame_error(NULL, err, feed->request->sandbox_id));
        close_feed(feed, "error");
    } else {
        send_frame(feed, SSE_NO_ID, frame_process_exited(feed->attach.process.id, exit));
        close_feed(feed, "backend_closed");
    }
}

static void follow(struct process_feed *feed)
{
    static const struct follower_handler handler = {
        .on_start = on_start,
        .on_output = on_output,
        .on_gap = on_gap,
        .on_end = on_end,
    };
    feed->follower = follower_open(feed->request->guest, &feed->attach, &handler, feed);
}

static void on_probe_part(void *context, const struct part *part)
{
    struct process_feed *feed = context;
    if (part->kind == PART_PROCESS) {
        feed->has_exited = ((const struct process_info *)part->message)->exit.status != 0;
    } else if (part->kind == PART_POSITION) {
        if (!feed->has_exited) {
            feed->stop_offset = ((const struct output_position *)part->message)->offset;
        }
        stream_close(TAKE(feed->probe), NULL);
        follow(feed);
    }
}

static void on_probe_end(void *context, const struct error *err)
{
    struct process_feed *feed = context;
    if (err != NULL) {
        request_fail(feed->request, err);
    } else {
        request_refuse(feed->request, ERR_PROTOCOL, "the guest did not say where the output ends");
    }
}

static void on_drain(void *context)
{
    struct process_feed *feed = context;
    if (feed->follower != NULL) {
        follower_resume(feed->follower);
    }
}

static void on_gone(void *context)
{
    struct process_feed *feed = context;
    request_abort(feed->request);
}

static void open_feed(struct request *request)
{
    static const struct http_handler client_handler = {.on_drain = on_drain, .on_gone = on_gone};
    static const struct stream_handler probe_handler = {
        .on_part = on_probe_part,
        .on_end = on_probe_end,
    };
    struct process_feed *feed = request->state;
    http_set_handler(request->exchange, &client_handler, feed);
    if (feed->follows) {
        follow(feed);
        return;
    }
    struct attach_request probe = feed->attach;
    probe.from_now = true;
    feed->probe = guest_open(request->guest, METHOD_ATTACH, &probe);
    stream_set_handler(feed->probe, &probe_handler, feed);
}

static bool read_follow(const struct request *request, bool *follows, struct error *err)
{
    const char *text = request_query(request, "follow");
    *follows = text == NULL || text_equal(text, "true");
    return *follows || text_equal(text, "false") ||
           error_invalid(err, "follow", "follow must be true or false");
}

static void handle_events(struct request *request)
{
    struct process_feed *feed = NEW(struct process_feed);
    request_defer(request, release, feed);
    request->state = feed;
    feed->request = request;
    feed->stop_offset = UINT64_MAX;
    feed->attach.observer = true;
    struct error err;
    feed->attach.process.id = native_process_id(request, &err);
    if (feed->attach.process.id != NULL && read_follow(request, &feed->follows, &err) &&
        sse_last_event_id(request, &feed->attach.offset, &err)) {
        with_guest(request, open_feed);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_process_event_routes[] = {
    {"GET", SANDBOX_PATH "/processes/{process_id}/events", .handle = handle_events},
    {0},
};
