#include "job.h"

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

static struct map by_id;

const struct map *jobs_in_memory(void)
{
    return &by_id;
}

struct job *job_hold(const struct job_record *stored)
{
    struct job *job = map_get(&by_id, stored->id);
    if (job == NULL) {
        job = NEW(struct job);
        job->record = MESSAGE_COPY(job_record, stored);
        map_put(&by_id, stored->id, job);
    }
    job->holds++;
    return job;
}

void job_release(struct job *job)
{
    if (--job->holds == 0) {
        map_remove(&by_id, job->record->id);
        free(job->record);
        free(job);
    }
}

struct search {
    char id[ID_MAX + 1];
    job_fn done;
    void *context;
};

static void on_read(void *context, const void *stored, const struct error *err)
{
    AUTO_FREE struct search *search = context;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        store_fail(err);
    }
    const struct job *known = map_get(&by_id, search->id);
    if (known == NULL && stored == NULL) {
        search->done(search->context, NULL);
        return;
    }
    struct job *job = job_hold(known != NULL ? known->record : stored);
    search->done(search->context, job);
    job_release(job);
}

void job_find(const char *id, job_fn done, void *context)
{
    struct search *search = NEW(struct search);
    *search = (struct search){.done = done, .context = context};
    text_store(search->id, sizeof(search->id), id);
    redis_get(store_redis(), job_record_type(), on_read, search, KEY_JOB, id);
}

static void on_saved(void *job)
{
    job_release(job);
}

static void index_state(const struct job_record *record, enum job_state before)
{
    if (before == 0) {
        AUTO_FREE char *key = text_format(KEY_TENANT_JOBS, record->tenant);
        store_write_words("ZADD", key, "0", record->id, NULL);
    }
    if (record->state == JOB_RUNNING || before == JOB_RUNNING) {
        store_write_words(before == JOB_RUNNING ? "SREM" : "SADD", KEY_RUNNING_JOBS, record->id,
                          NULL);
    }
    if (!text_is_empty(record->batch_id)) {
        AUTO_FREE char *key = text_format(KEY_JOB_BATCH, record->tenant, record->batch_id);
        AUTO_FREE char *score = text_format("%d", (int)record->state);
        store_write_words("ZADD", key, score, record->id, NULL);
    }
}

void job_save(struct job *job, const struct job_record *record)
{
    AUTO_FREE struct job_record *old = job->record;
    job->record = MESSAGE_COPY(job_record, record);
    store_put(job_record_type(), record, 0, KEY_JOB, record->id);
    if (record->state != old->state) {
        index_state(record, old->state);
    }
    job->holds++;
    store_when_saved(on_saved, job);
}

bool job_is_finished(const struct job_record *record)
{
    return record->state != JOB_QUEUED && record->state != JOB_RUNNING;
}

void job_erase(const struct job_record *record)
{
    AUTO_FREE char *key = text_format(KEY_JOB, record->id);
    AUTO_FREE char *tenant_key = text_format(KEY_TENANT_JOBS, record->tenant);
    AUTO_FREE char *batch_key = text_format(KEY_JOB_BATCH, record->tenant, record->batch_id);
    store_write_words("DEL", key, NULL);
    store_write_words("ZREM", tenant_key, record->id, NULL);
    store_write_words("ZREM", batch_key, record->id, NULL);
}
