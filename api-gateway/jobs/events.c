/* A job's output as server-sent events: from the guest while it runs, and from the blob store once
 * it has finished. Both count bytes alike, so a client passes from one to the other unawares.
 *
 * A timer keeps reading the job's record, and that alone decides where the output comes from. An
 * event's id is the attempt and the offset in one number. */

#include "cluster/follower.h"
#include "common/core/text.h"
#include "jobs.h"
#include "native/frames.h"
#include "replay.h"
#include "schemas/redis_keys.h"
#include "web/claims.h"
#include "web/json.h"
#include "web/sse.h"

#define IDS_PER_ATTEMPT UINT64_C(1000000000000)

enum {
    POLL_MS = 200,
};

struct job_feed {
    struct request *request;
    bool follows;
    uint64_t attempt;
    uint64_t offset;
    struct job_record *job; /* as last read */
    struct timer *poll;
    bool is_asking; /* Redis holds a pointer to this feed */
    bool client_gone;
    bool is_behind;
    bool guest_is_done; /* it has no more for us in this attempt */
    struct follower *follower;
    struct replay replay;
};

static void release(void *context)
{
    AUTO_FREE struct job_feed *feed = context;
    follower_close(feed->follower);
    replay_close(&feed->replay);
    free(feed->job);
}

static uint64_t event_id(const struct job_feed *feed)
{
    return feed->attempt * IDS_PER_ATTEMPT + feed->offset;
}

static void send_frame(struct job_feed *feed, uint64_t id, json_t *frame)
{
    feed->is_behind = !sse_send_json(feed->request, frame_type(frame), id, frame);
}

static void send_output(struct job_feed *feed, struct job_output output)
{
    if (output.offset + output.bytes.size <= feed->offset) {
        return;
    }
    if (output.offset > feed->offset) {
        feed->offset = output.offset;
        send_frame(feed, event_id(feed), frame_resync_required("cursor_out_of_window"));
    }
    struct bytes fresh = bytes_after(output.bytes, feed->offset - output.offset);
    feed->offset += fresh.size;
    const struct output_piece piece = {output.is_stderr, fresh, .end_offset = event_id(feed)};
    feed->is_behind = !frame_send_output(feed->request, &piece);
}

static void close_feed(void *context, const struct error *err)
{
    struct job_feed *feed = context;
    send_frame(feed, SSE_NO_ID,
               err != NULL ? frame_error(error_kind_of(err->code)->api_code, err, NULL)
                           : json_pack("{s:s, s:o}", "type", "job", "job", view_job(feed->job)));
    request_finish(feed->request);
}

static bool on_stored_output(void *context, const struct job_output *output)
{
    struct job_feed *feed = context;
    send_output(feed, *output);
    return !feed->is_behind;
}

/* ---- From the guest ---- */

static void on_live_start(void *context, const struct process_info *process)
{
}

static void on_live_output(void *context, const struct output_piece *piece)
{
    struct job_feed *feed = context;
    send_output(feed, (struct job_output){piece->end_offset - piece->bytes.size, piece->is_stderr,
                                          piece->bytes});
    if (feed->is_behind) {
        follower_pause(feed->follower);
    }
}

/* Any failure, such as a command that has not begun yet, is left to the next poll. */
static void on_live_end(void *context, const struct process_exit *exit, const struct error *err)
{
    struct job_feed *feed = context;
    follower_close(TAKE(feed->follower));
    feed->guest_is_done = err == NULL || !feed->follows;
}

static bool survives_answer(struct job_feed *feed)
{
    feed->is_asking = false;
    if (feed->client_gone) {
        request_abort(feed->request);
        return false;
    }
    return true;
}

static void on_guest(void *context, const struct guest *guest, const struct error *err)
{
    static const struct follower_handler handler = {
        .on_start = on_live_start,
        .on_output = on_live_output,
        .on_end = on_live_end,
    };
    struct job_feed *feed = context;
    if (!survives_answer(feed)) {
        return;
    }
    struct attach_request attach = {
        .process.id = JOB_PROCESS_ID,
        .offset = feed->offset,
        .observer = true,
        .stop_at_end = !feed->follows,
    };
    if (err == NULL) {
        feed->follower = follower_open(guest, &attach, &handler, feed);
    } else {
        on_live_end(feed, NULL, err);
    }
    timer_start(feed->poll, POLL_MS);
}

/* ---- Choosing the source ---- */

static void take_record(struct job_feed *feed, const struct job_record *job)
{
    free(feed->job);
    feed->job = MESSAGE_COPY(job_record, job);
    if (job->state != JOB_RUNNING || job->attempts != feed->attempt) {
        follower_close(TAKE(feed->follower));
    }
    if (job->attempts != feed->attempt) {
        feed->attempt = job->attempts;
        feed->offset = 0;
        feed->guest_is_done = false;
        send_frame(
            feed, event_id(feed),
            json_pack("{s:s, s:o}", "type", "attempt", "attempt", json_of_number(job->attempts)));
    }
    bool is_live = job->state == JOB_RUNNING && !feed->guest_is_done;
    struct error err;
    if (job_has_result(job)) {
        if (!replay_open(&feed->replay, job, &err)) {
            close_feed(feed, &err);
        }
    } else if (job_is_finished(job) || (!feed->follows && !is_live)) {
        close_feed(feed, NULL);
    } else if (is_live && feed->follower == NULL) {
        feed->is_asking = true;
        guest_find(job->tenant, job->sandbox_id, USE_PASSIVE, on_guest, feed);
    } else {
        timer_start(feed->poll, POLL_MS);
    }
}

static void on_record(void *context, const void *job, const struct error *err)
{
    struct job_feed *feed = context;
    if (!survives_answer(feed)) {
        return;
    }
    if (err == NULL) {
        take_record(feed, job);
    } else if (error_kind_of(err->code)->retryable) {
        timer_start(feed->poll, POLL_MS);
    } else {
        close_feed(feed, err);
    }
}

static void poll_record(void *context)
{
    struct job_feed *feed = context;
    feed->is_asking = true;
    job_get(feed->job->tenant, feed->job->id, on_record, feed);
}

static void on_drain(void *context)
{
    struct job_feed *feed = context;
    feed->is_behind = false;
    replay_resume(&feed->replay);
    if (feed->follower != NULL) {
        follower_resume(feed->follower);
    }
}

static void on_gone(void *context)
{
    struct job_feed *feed = context;
    feed->client_gone = true;
    if (!feed->is_asking) {
        request_abort(feed->request);
    }
}

static void open_feed(struct request *request, const struct job_record *job)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    bool follows = true;
    uint64_t last_id = 0;
    struct error err;
    if (!sse_last_event_id(request, &last_id, &err) ||
        !request_query_bool(request, "follow", &follows, &err) ||
        !request_claim_stream(request, &err)) {
        request_fail(request, &err);
        return;
    }
    struct job_feed *feed = NEW(struct job_feed);
    request_defer(request, release, feed);
    feed->request = request;
    feed->follows = follows;
    feed->attempt = last_id / IDS_PER_ATTEMPT;
    feed->offset = last_id % IDS_PER_ATTEMPT;
    feed->poll = request_timer(request, poll_record, feed);
    feed->replay = (struct replay){on_stored_output, close_feed, .context = feed};
    http_set_handler(request->exchange, &handler, feed);
    sse_start(request, 200);
    take_record(feed, job);
}

static void handle_events(struct request *request)
{
    with_job(request, open_feed);
}

const struct route job_event_routes[] = {
    {"GET", JOB_PATH "/events", .handle = handle_events},
    {0},
};
