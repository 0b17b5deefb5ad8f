/* An attempt always waits for exactly one thing: a call, an operation or its pause. One that was
 * dropped meanwhile is freed when that ends. */
#include "attempt.h"

#include <sys/param.h>

#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "dispatch.h"
#include "ending.h"
#include "hosts.h"
#include "lanes.h"
#include "operations.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

enum {
    ORDER_TIMEOUT_MS = 10 * 1000, /* longer than a worker holds its answer */
    REPEAT_PAUSE_MS = 200,
    START_WAIT_MS = 60 * 1000,
    SETTLING_MAX_MS = 500,
};

struct attempt {
    struct job *job; /* NULL once dropped */
    struct host_share *share;
    uint64_t began_at;      /* on the steady clock; 0 once its sandbox runs */
    struct timer *settling; /* NULL once it no longer counts as one of its host's starts */
    struct timer *pause;
    struct blob_grant *large_grant;
    uint64_t archive_room;
};

/* An operation on a job's sandbox, with all that its request borrows. */
struct errand {
    struct operate_request *request;
    struct attempt *attempt;
};

static struct map by_sandbox;

static void advance(void *context);

struct id attempt_operation_id(const char *sandbox_id)
{
    struct id id;
    snprintf(id.text, sizeof(id.text), "op_%s", text_after(sandbox_id, "sbx_"));
    return id;
}

static bool free_if_dropped(struct attempt *attempt)
{
    if (attempt->job != NULL) {
        return false;
    }
    timer_free(attempt->pause);
    free(attempt->large_grant);
    free(attempt);
    return true;
}

static void end(struct attempt *attempt, const struct job_progress *outcome,
                const struct error *err)
{
    struct job *job = job_hold(attempt->job->record);
    attempt_drop(job);
    job_conclude(job, outcome, err);
    job_release(job);
    free_if_dropped(attempt);
}

static void operate(const struct sandbox_record *sandbox, enum sandbox_action action, reply_fn done,
                    struct attempt *attempt)
{
    struct id id = action == ACTION_CREATE ? attempt_operation_id(sandbox->id) : id_new("op_");
    struct operate_request request = {
        .operation_id = id.text,
        .sandbox_id = sandbox->id,
        .tenant = sandbox->tenant,
        .action = action,
        .wait_ms = START_WAIT_MS,
    };
    struct errand *errand = NEW(struct errand);
    *errand = (struct errand){MESSAGE_COPY(operate_request, &request), attempt};
    operation_submit(errand->request, done, errand);
}

static void on_deleted(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct errand *errand = context;
    free(errand->request);
    dispatch_wake();
}

static void on_created(void *context, const void *message, const struct error *err)
{
    AUTO_FREE struct errand *errand = context;
    const struct operate_reply *reply = message;
    free(errand->request);
    struct error failure;
    if (err != NULL) {
        timer_start(errand->attempt->pause, REPEAT_PAUSE_MS);
    } else if (errand->attempt->job == NULL || failure_check(&reply->operation.failure, &failure)) {
        advance(errand->attempt);
    } else {
        error_wrap(&failure, "its sandbox did not start");
        end(errand->attempt, NULL, &failure);
    }
}

static void on_large_grant(void *context, const void *grant, const struct error *err)
{
    struct attempt *attempt = context;
    if (free_if_dropped(attempt)) {
        return;
    }
    if (err != NULL) {
        end(attempt, NULL, err);
        return;
    }
    free(attempt->large_grant);
    attempt->large_grant = MESSAGE_COPY(blob_grant, grant);
    advance(attempt);
}

static void on_progress(void *context, const void *reply, const struct error *err)
{
    struct attempt *attempt = context;
    const struct job_progress *progress = reply;
    if (free_if_dropped(attempt)) {
        return;
    }
    const struct job_record *job = attempt->job->record;
    if (err != NULL && (error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE ||
                        err->code == ERR_NOT_LEADER)) {
        timer_start(attempt->pause, REPEAT_PAUSE_MS);
    } else if (err != NULL || progress->finished) {
        end(attempt, progress, err);
    } else if (progress->room_wanted > attempt->archive_room) {
        AUTO_FREE char *key = text_format(BLOB_JOB_ARCHIVE, job->id, job->sandbox_id);
        attempt->archive_room = progress->room_wanted;
        blob_grant_upload(key, progress->room_wanted, on_large_grant, attempt);
    } else {
        advance(attempt);
    }
}

static void send_order(struct attempt *attempt, const struct node *node)
{
    const struct job_record *job = attempt->job->record;
    AUTO_FREE char *input_key = text_format(BLOB_JOB_INPUT, job->id);
    AUTO_FREE char *archive_key = text_format(BLOB_JOB_ARCHIVE, job->id, job->sandbox_id);
    AUTO_FREE struct blob_grant *input = blob_grant_read(input_key);
    AUTO_FREE struct blob_grant *archive = blob_grant_write(archive_key);
    struct job_order order = {
        .sandbox_id = job->sandbox_id,
        .command = job->spec.command,
        .input_size = job->spec.input_size,
        .input = *input,
        .artifact_globs = job->spec.artifact_globs,
        .archive = attempt->large_grant != NULL ? *attempt->large_grant : *archive,
        .archive_room = attempt->archive_room,
        .output_max = settings.job_output_mib * MIB,
        .artifacts_max = settings.job_artifacts_mib * MIB,
    };
    bus_call(node->orders, CALL_RUN_JOB, &order, ORDER_TIMEOUT_MS, on_progress, attempt);
}

static void note_started(void *context)
{
    struct attempt *attempt = context;
    if (attempt->settling != NULL) {
        timer_free(TAKE(attempt->settling));
        host_share_started(attempt->share);
        dispatch_wake();
    }
}

/* A new guest's first command takes about as much CPU as its restore did, so the start lasts as
 * long again. Short jobs then run one to a CPU, which is fastest, and long ones fill the share. */
static void settle(struct attempt *attempt)
{
    if (attempt->began_at != 0) {
        timer_start(attempt->settling, MIN(clock_steady_ms() - attempt->began_at, SETTLING_MAX_MS));
        attempt->began_at = 0;
    }
}

static void advance(void *context)
{
    struct attempt *attempt = context;
    if (free_if_dropped(attempt)) {
        return;
    }
    const struct sandbox *sandbox = sandbox_find(attempt->job->record->sandbox_id);
    struct error err;
    if (sandbox == NULL || sandbox->node == NULL) {
        error_set(&err, ERR_UNAVAILABLE, "its sandbox ended: %s",
                  sandbox == NULL ? "it was deleted" : sandbox->record->end_message);
        end(attempt, NULL, &err);
    } else if (!blob_store_check(&err)) {
        end(attempt, NULL, &err);
    } else if (sandbox->record->state == STATE_CREATING) {
        operate(sandbox->record, ACTION_CREATE, on_created, attempt); /* a repeat, which waits */
    } else if (!sandbox->node->connected) {
        timer_start(attempt->pause, REPEAT_PAUSE_MS);
    } else {
        settle(attempt);
        send_order(attempt, sandbox->node);
    }
}

void attempt_follow(struct job *job)
{
    const struct job_record *record = job->record;
    struct job_lane lane = lane_for(record->tenant, &record->spec, false);
    struct attempt *attempt = NEW(struct attempt);
    attempt->job = job_hold(record);
    attempt->share = host_share_take(record->node, &lane.needs);
    attempt->began_at = clock_steady_ms();
    attempt->settling = timer_new(note_started, attempt);
    attempt->pause = timer_new(advance, attempt);
    attempt->archive_room = BLOB_PART_SIZE;
    job->attempt = attempt;
    lanes_tenant(record->tenant)->running++;
    map_put(&by_sandbox, record->sandbox_id, attempt);
    store_when_saved(advance, attempt);
}

/* If the sandbox went before the job's end were saved, a new broker would run the job again. */
static void delete_sandbox(void *context)
{
    AUTO_FREE char *id = context;
    const struct sandbox *sandbox = sandbox_find(id);
    if (sandbox != NULL) {
        operate(sandbox->record, ACTION_DELETE, on_deleted, NULL);
    }
}

void attempt_drop(struct job *job)
{
    const struct job_record *record = job->record;
    struct attempt *attempt = TAKE(job->attempt);
    struct job_lane lane = lane_for(record->tenant, &record->spec, false);
    note_started(attempt);
    host_share_return(attempt->share, &lane.needs);
    lanes_tenant(record->tenant)->running--;
    map_remove(&by_sandbox, record->sandbox_id);
    store_when_saved(delete_sandbox, text_copy(record->sandbox_id));
    job_release(TAKE(attempt->job));
    dispatch_wake();
}

void attempts_sweep(void)
{
    for (size_t i = 0; i < node_count(); i++) {
        MAP_FOREACH(struct sandbox, sandbox, &node_at(i)->sandboxes) {
            const struct sandbox_record *record = sandbox->record;
            if (!text_is_empty(record->spec.job_id) && map_get(&by_sandbox, record->id) == NULL) {
                operate(record, ACTION_DELETE, on_deleted, NULL);
            }
        }
    }
}
