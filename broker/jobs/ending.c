#include "ending.h"

#include "agenda.h"
#include "attempt.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/metrics/metrics.h"
#include "dispatch.h"
#include "lanes.h"
#include "schemas/redis_keys.h"
#include "store/removal.h"
#include "store/store.h"
#include "webhooks.h"

enum {
    RETRY_FIRST_MS = 1000,
    RETRY_MAX_MS = 60 * 1000,
    RETRIES_AT_ONCE = 256,
    REMOVALS_AT_ONCE = 16,
    REMOVAL_RETRY_MS = 60 * 1000,
    EGRESS_ENTRIES_KEPT = 200,
};

static void requeue(const char *id, struct job *job);
static void expire(const char *id, struct job *job);

static struct agenda retries = {KEY_JOB_RETRIES, RETRIES_AT_ONCE, .handle = requeue};
static struct agenda expiries = {KEY_JOB_EXPIRIES, REMOVALS_AT_ONCE, .handle = expire};

/* Held, by id. No lane has them, so otherwise nothing would show that their templates are in use.
 */
static struct map pausing;

static void hold_while_pausing(void *context, struct job *job)
{
    if (job != NULL && map_get(&pausing, job->record->id) == NULL) {
        map_put(&pausing, job->record->id, job_hold(job->record));
    }
}

static void finish(struct job *job, struct job_record record, enum job_state state)
{
    lanes_remove(&record);
    record.state = state;
    record.finished_at = clock_unix_ms();
    record.expires_at = record.finished_at + settings.job_retention_ms;
    agenda_add(&expiries, record.id, record.expires_at);
    webhooks_schedule(&record);
    METRIC_ADD(warren_jobs_ended_total, .value = 1, .labels = {job_state_name(state)});
    job_save(job, &record);
}

static void keep_egress_log(const char *id, struct egress_log_page log)
{
    if (log.entries.count > EGRESS_ENTRIES_KEPT) {
        log.entries.count = EGRESS_ENTRIES_KEPT;
        log.more = true;
    }
    if (log.entries.count > 0) {
        store_put(egress_log_page_type(), &log, settings.job_retention_ms, KEY_JOB_EGRESS_LOG, id);
    }
}

void job_conclude(struct job *job, const struct job_progress *outcome, const struct error *err)
{
    struct job_record record = *job->record;
    record.failure = err != NULL ? failure_from_error(err) : outcome->failure;
    bool has_run = record.failure.code == 0;
    bool succeeded = has_run && outcome->result.exit.status == EXIT_EXITED &&
                     outcome->result.exit.exit_code == 0;
    enum attempt_end end = has_run && !succeeded ? ATTEMPT_EXITED_BADLY : ATTEMPT_SETTLED;
    if (queue_retries(&record.spec, record.attempts, err != NULL ? ATTEMPT_LOST : end)) {
        uint64_t pause_ms = queue_backoff_ms(record.attempts, RETRY_FIRST_MS, RETRY_MAX_MS);
        agenda_add(&retries, record.id, clock_unix_ms() + pause_ms);
        record.state = JOB_QUEUED;
        job_save(job, &record);
        hold_while_pausing(NULL, job);
        return;
    }
    if (has_run) {
        record.result = outcome->result;
        keep_egress_log(record.id, outcome->egress_log);
    }
    finish(job, record, succeeded ? JOB_SUCCEEDED : JOB_FAILED);
}

void job_fail(struct job *job, const struct error *err)
{
    struct job_record record = *job->record;
    record.failure = failure_from_error(err);
    finish(job, record, JOB_FAILED);
}

void job_cancel(struct job *job)
{
    if (job->attempt != NULL) {
        attempt_drop(job);
    }
    finish(job, *job->record, JOB_CANCELED);
}

static void requeue(const char *id, struct job *job)
{
    if (job != NULL && job->record->state == JOB_QUEUED && text_is_empty(job->record->lane)) {
        lanes_add(job, job->record);
        dispatch_wake();
    }
    if (map_remove(&pausing, id) != NULL) {
        job_release(job);
    }
    agenda_settle(&retries, id, 0);
}

static void on_blobs_removed(void *context, const struct error *err)
{
    AUTO_FREE char *id = context;
    if (err != NULL) {
        log_debug("cannot remove what %s left: %s", id, err->message);
    }
    agenda_settle(&expiries, id, err != NULL ? clock_unix_ms() + REMOVAL_RETRY_MS : 0);
}

/* The record goes first, so that no client sees a job whose results are half gone. */
static void expire(const char *id, struct job *job)
{
    if (job != NULL &&
        (!job_is_finished(job->record) || job->record->expires_at > clock_unix_ms())) {
        agenda_settle(&expiries, id, job->record->expires_at);
        return;
    }
    if (job != NULL) {
        job_erase(job->record);
    }
    AUTO_FREE char *prefix = text_format(BLOBS_OF_JOB, id);
    removal_of_prefix(prefix, on_blobs_removed, text_copy(id));
}

void endings_start(void)
{
    agenda_start(&retries);
    agenda_start(&expiries);
}

/* ---- Taking over ---- */

static task_fn on_loaded;

static void on_retries_listed(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        store_fail(err);
    }
    for (size_t i = 0; i < reply->elements; i++) {
        job_find(reply->element[i]->str, hold_while_pausing, NULL);
    }
    store_when_saved(on_loaded, NULL); /* which Redis answers after those reads */
}

void endings_load(task_fn done)
{
    on_loaded = done;
    struct redis_command command = {0};
    redis_add(&command, "ZRANGE");
    redis_add(&command, KEY_JOB_RETRIES);
    redis_add(&command, "0");
    redis_add(&command, "-1");
    redis_send(store_redis(), &command, on_retries_listed, NULL);
}
