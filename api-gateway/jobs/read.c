/* Reading a job or a batch, and waiting for its end. A wait reads Redis again and again, ever less
 * often, so that it costs the broker nothing and outlasts a change of broker. */
#include <string.h>
#include <sys/param.h>

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/core/text.h"
#include "jobs.h"
#include "native/capture.h"
#include "replay.h"
#include "schemas/redis_keys.h"
#include "web/claims.h"
#include "web/json.h"

enum {
    POLL_MIN_MS = 10,
    POLL_MAX_MS = 500,
    POLL_SHARE = 16, /* a pause is this fraction of the time waited so far */
};

extern const char batch_counts_lua[];

struct reading {
    struct request *request;
    const char *id;
    int status;
    uint64_t began_ms;
    struct timer *pause;
    bool client_gone;
    json_t *view;
    struct replay replay;
    struct capture output;
};

static void release(void *context)
{
    AUTO_FREE struct reading *reading = context;
    replay_close(&reading->replay);
    capture_free(&reading->output);
    json_decref(reading->view);
}

static void on_gone(void *context)
{
    struct reading *reading = context;
    reading->client_gone = true;
}

static struct reading *reading_new(struct request *request, const char *id, task_fn poll)
{
    static const struct http_handler handler = {.on_gone = on_gone};
    struct reading *reading = NEW(struct reading);
    *reading = (struct reading){.request = request, .id = id, .began_ms = clock_steady_ms()};
    reading->pause = request_timer(request, poll, reading);
    request_defer(request, release, reading);
    http_set_handler(request->exchange, &handler, reading);
    return reading;
}

static bool waits_on(struct reading *reading)
{
    uint64_t waited = clock_steady_ms() - reading->began_ms;
    if (reading->client_gone || waited >= request_preferred_wait_ms(reading->request, 0)) {
        return false;
    }
    timer_start(reading->pause, MIN(MAX(waited / POLL_SHARE, POLL_MIN_MS), POLL_MAX_MS));
    return true;
}

/* ---- One job ---- */

static void send_job(struct reading *reading)
{
    json_t *job = TAKE(reading->view);
    bool is_new = reading->status == 202;
    request_reply(reading->request, reading->status,
                  is_new ? json_pack("{s:s, s:o}", "job_id", reading->id, "job", job) : job);
}

/* A new job is accepted whatever we can read of it, and an error would have it submitted again. */
static void fail(struct reading *reading, const struct error *err)
{
    if (reading->status == 202) {
        request_reply(reading->request, 202, json_pack("{s:s}", "job_id", reading->id));
    } else {
        request_fail(reading->request, err);
    }
}

static bool on_output(void *context, const struct job_output *output)
{
    struct reading *reading = context;
    capture_add(&reading->output, output->is_stderr, output->bytes);
    return true;
}

static void on_output_end(void *context, const struct error *err)
{
    struct reading *reading = context;
    if (err != NULL) {
        fail(reading, err);
        return;
    }
    capture_view_base64(&reading->output, json_object_get(reading->view, "result"));
    send_job(reading);
}

static void on_job(void *context, const void *job, const struct error *err)
{
    struct reading *reading = context;
    if (err != NULL) {
        fail(reading, err);
        return;
    }
    if (!job_is_finished(job) && waits_on(reading)) {
        return;
    }
    reading->view = view_job(job);
    struct error failure;
    if (!job_has_result(job) || text_equal(request_query(reading->request, "output"), "false")) {
        send_job(reading);
    } else if (!request_claim_stream(reading->request, &failure) ||
               !replay_open(&reading->replay, job, &failure)) {
        fail(reading, &failure);
    }
}

static void poll_job(void *context)
{
    struct reading *reading = context;
    job_get(reading->request->tenant, reading->id, on_job, reading);
}

void job_reply(struct request *request, const char *id, int status)
{
    struct reading *reading = reading_new(request, id, poll_job);
    reading->status = status;
    reading->replay = (struct replay){on_output, on_output_end, .context = reading};
    reading->output = capture_new(request);
    poll_job(reading);
}

static void handle_get(struct request *request)
{
    job_reply(request, request_parameter(request, "job_id"), 200);
}

static void on_canceled(void *request, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
    } else {
        handle_get(request);
    }
}

static void cancel(struct request *request, const struct job_record *job)
{
    struct job_selector selector = {job->tenant, job->id};
    cluster_call(CALL_CANCEL_JOB, &selector, 0, on_canceled, request);
}

static void handle_cancel(struct request *request)
{
    with_job(request, cancel);
}

/* ---- A batch ---- */

static void on_counts(void *context, const redisReply *reply, const struct error *err)
{
    struct reading *reading = context;
    if (err != NULL) {
        request_fail(reading->request, err);
        return;
    }
    json_auto_t *view = json_pack("{s:o}", "id", json_of_text(reading->id));
    json_int_t total = 0;
    json_int_t unfinished = 0;
    for (size_t state = JOB_QUEUED; state <= reply->elements; state++) {
        json_int_t count = reply->element[state - 1]->integer;
        json_object_set_new(view, job_state_name(state), json_integer(count));
        total += count;
        unfinished += state == JOB_QUEUED || state == JOB_RUNNING ? count : 0;
    }
    json_object_set_new(view, "total", json_integer(total));
    json_object_set_new(view, "finished", json_boolean(unfinished == 0));
    if (total == 0) {
        request_refuse(reading->request, ERR_NOT_FOUND,
                       "there is no batch %.64s, or it has expired", reading->id);
    } else if (unfinished == 0 || !waits_on(reading)) {
        request_reply(reading->request, 200, json_incref(view));
    }
}

static void poll_batch(void *context)
{
    struct reading *reading = context;
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_JOB_BATCH, reading->request->tenant,
               id_is_valid(reading->id, BATCH_ID_PREFIX) ? reading->id : "");
    redis_add_number(&arguments, JOB_CANCELED);
    redis_eval(cluster.redis, batch_counts_lua, 1, &arguments, on_counts, reading);
}

static void handle_batch(struct request *request)
{
    poll_batch(reading_new(request, request_parameter(request, "batch_id"), poll_batch));
}

/* ---- The whole queue ---- */

static void on_depth(void *request, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct tenant_depth_list *tenants = &((const struct queue_depth *)reply)->tenants;
    json_t *rows = json_array();
    struct tenant_depth sum = {0};
    for (size_t i = 0; i < tenants->count; i++) {
        const struct tenant_depth *row = &tenants->items[i];
        sum.queued += row->queued;
        sum.running += row->running;
        json_array_append_new(
            rows, json_pack("{s:o, s:o, s:o}", "tenant", json_of_text(row->tenant), "queued",
                            json_of_number(row->queued), "running", json_of_number(row->running)));
    }
    request_reply(request, 200,
                  json_pack("{s:o, s:o, s:o}", "queued", json_of_number(sum.queued), "running",
                            json_of_number(sum.running), "tenants", rows));
}

static void handle_queue(struct request *request)
{
    cluster_call(CALL_QUEUE_DEPTH, &(struct nothing){}, 0, on_depth, request);
}

const struct route job_read_routes[] = {
    {"GET", JOB_PATH, .handle = handle_get},
    {"POST", JOB_PATH ":cancel", .handle = handle_cancel},
    {"GET", "/v1/job-batches/{batch_id}", .handle = handle_batch},
    {"GET", "/v1/job-queue", handle_queue, .access = ACCESS_OPERATOR},
    {0},
};
