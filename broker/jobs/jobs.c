#include "jobs.h"

#include "attempt.h"
#include "common/blob/store.h"
#include "common/core/log.h"
#include "dispatch.h"
#include "ending.h"
#include "lanes.h"
#include "schemas/redis_keys.h"
#include "store/store.h"
#include "webhooks.h"

enum {
    CLAIM_RETRY_MS = 60 * 1000,
};

static task_fn on_loaded;
static struct timer *claim_timer;

bool jobs_setup(struct error *err)
{
    return blob_store_open(err) && webhooks_setup(err);
}

static void load_running(const void *record)
{
    struct job *job = job_hold(record);
    if (job->attempt == NULL && job->record->state == JOB_RUNNING) {
        attempt_follow(job);
    }
    job_release(job);
}

static void after_running(void *context)
{
    endings_load(on_loaded);
}

static void after_lanes(void *context)
{
    store_scan(KEY_RUNNING_JOBS, KEY_JOB, job_record_type(), load_running, after_running);
}

void jobs_load(task_fn done)
{
    on_loaded = done;
    lanes_load(after_lanes);
}

static void on_claimed(void *context, const struct error *err)
{
    if (err != NULL) {
        log_warn("%s", err->message);
        timer_start(claim_timer, CLAIM_RETRY_MS);
    }
}

static void claim_store(void *context)
{
    blob_store_claim(store_cluster_id(), on_claimed, NULL);
}

void jobs_start(void)
{
    struct error err;
    if (blob_store_check(&err)) {
        claim_timer = timer_new(claim_store, NULL);
        claim_store(NULL);
    }
    attempts_sweep();
    endings_start();
    webhooks_start();
    dispatch_start();
}
