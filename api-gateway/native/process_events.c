/* A process's output under the API key. These followers only watch: any number may, and none holds
 * the process back. */
#include "common/core/text.h"
#include "frames.h"
#include "native.h"
#include "processes.h"
#include "web/sse.h"
#include "web/steps.h"

struct process_feed {
    struct request *request;
    struct attach_request attach;
    struct follower *follower;
    bool has_begun;
};

static void release(void *context)
{
    AUTO_FREE struct process_feed *feed = context;
    follower_close(feed->follower);
}

static bool send_frame(struct process_feed *feed, uint64_t id, json_t *frame)
{
    return sse_send_json(feed->request, frame_type(frame), id, frame);
}

static void close_feed(struct process_feed *feed, const char *reason)
{
    send_frame(feed, SSE_NO_ID, frame_closed(reason));
    request_finish(feed->request);
}

static void on_start(void *context, const struct process_info *process)
{
    struct process_feed *feed = context;
    feed->has_begun = true;
    sse_start(feed->request, 200);
    send_frame(feed, SSE_NO_ID, frame_process_started(process));
}

static void on_output(void *context, const struct output_piece *piece)
{
    struct process_feed *feed = context;
    if (!frame_send_output(feed->request, piece)) {
        follower_pause(feed->follower);
    }
}

static void on_gap(void *context, uint64_t offset)
{
    struct process_feed *feed = context;
    if (!send_frame(feed, offset, frame_resync_required("cursor_out_of_window"))) {
        follower_pause(feed->follower);
    }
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
        if (exit != NULL) {
            send_frame(feed, SSE_NO_ID, frame_process_exited(feed->attach.process.id, exit));
        }
        close_feed(feed, "backend_closed");
    }
}

static void on_drain(void *context)
{
    struct process_feed *feed = context;
    follower_resume(feed->follower);
}

static void on_gone(void *context)
{
    struct process_feed *feed = context;
    request_abort(feed->request);
}

static void open_feed(struct request *request)
{
    static const struct http_handler client_handler = {.on_drain = on_drain, .on_gone = on_gone};
    static const struct follower_handler process_handler = {
        .on_start = on_start,
        .on_output = on_output,
        .on_gap = on_gap,
        .on_end = on_end,
    };
    struct process_feed *feed = request->state;
    http_set_handler(request->exchange, &client_handler, feed);
    feed->follower = follower_open(request->guest, &feed->attach, &process_handler, feed);
}

static void handle_events(struct request *request)
{
    struct process_feed *feed = NEW(struct process_feed);
    request_defer(request, release, feed);
    request->state = feed;
    feed->request = request;
    feed->attach.observer = true;
    bool follows = true;
    struct error err;
    feed->attach.process.id = native_process_id(request, &err);
    if (feed->attach.process.id != NULL && request_query_bool(request, "follow", &follows, &err) &&
        sse_last_event_id(request, &feed->attach.offset, &err)) {
        feed->attach.stop_at_end = !follows;
        with_guest(request, open_feed);
    } else {
        request_fail(request, &err);
    }
}

const struct route native_process_event_routes[] = {
    {"GET", SANDBOX_PATH "/processes/{process_id}/events", .handle = handle_events},
    {0},
};
