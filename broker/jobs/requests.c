/* What gateways ask of the queue. Nothing is answered before it is saved. */
#include <inttypes.h>

#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "dispatch.h"
#include "ending.h"
#include "hosts.h"
#include "jobs.h"
#include "lanes.h"
#include "network/admission.h"
#include "store/store.h"
#include "templates/templates.h"

enum {
    LANES_PER_TENANT_MAX = 4096,
};

struct asking {
    struct bus_exchange *exchange;
    const void *request;
};

static void ask_about(const char *id, job_fn next, struct bus_exchange *exchange,
                      const void *request)
{
    struct asking *asking = NEW(struct asking);
    *asking = (struct asking){exchange, request};
    job_find(id, next, asking);
}

/* Counts the lanes that the jobs would add, each of which must suit some host. */
static bool check_lanes(const struct submit_jobs_request *request, size_t *added, struct error *err)
{
    struct map seen = {0};
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < request->jobs.count; i++) {
        struct job_lane lane = lane_for(request->tenant, &request->jobs.items[i].spec, false);
        struct digest name = lane_name(&lane);
        if (lane_find(name.hex) == NULL && map_get(&seen, name.hex) == NULL) {
            map_put(&seen, name.hex, &seen);
            is_sound = hosts_could_run(&lane.needs, err);
        }
        if (!is_sound && !text_is_empty(request->batch_id)) {
            error_wrap(err, "jobs[%zu]", i);
        }
    }
    *added = map_count(&seen);
    map_clear(&seen);
    return is_sound;
}

static bool admit(const struct submit_jobs_request *request, struct error *err)
{
    size_t lane_count = 0;
    if (!blob_store_check(err) || !store_check_room(err) ||
        !check_lanes(request, &lane_count, err)) {
        return false;
    }
    if (request->jobs.count > settings.job_queue_max) {
        return error_set(err, ERR_TOO_LARGE, "a tenant's queue holds at most %" PRIu64 " jobs",
                         settings.job_queue_max);
    }
    if (request->check_only) {
        return true;
    }
    const struct queue_tenant *tenant = lanes_tenant(request->tenant);
    uint64_t depth = queue_tenant_depth(tenant);
    if (depth + request->jobs.count > settings.job_queue_max) {
        return error_set(err, ERR_RATE_LIMITED,
                         "the queue is full: %" PRIu64 " of at most %" PRIu64 " jobs are waiting",
                         depth, settings.job_queue_max);
    }
    const struct queue_lane *lane = NULL;
    TAILQ_FOREACH(lane, &tenant->lanes, link) {
        lane_count++;
    }
    return lane_count <= LANES_PER_TENANT_MAX ||
           error_set(err, ERR_RATE_LIMITED,
                     "queued jobs may differ in at most %d combinations of priority, template, "
                     "size and labels",
                     LANES_PER_TENANT_MAX);
}

/* A job keeps the version of its template that it was submitted with. */
static bool fix_templates(struct submit_jobs_request *request, struct job_submission *space,
                          struct error *err)
{
    for (size_t i = 0; i < request->jobs.count; i++) {
        space[i] = request->jobs.items[i];
        if (!templates_resolve(request->tenant, &space[i].spec.sandbox, err)) {
            return text_is_empty(request->batch_id) ? false : error_wrap(err, "jobs[%zu]", i);
        }
    }
    request->jobs.items = space;
    return true;
}

/* Fills `networks`, whose items are the caller's even after a failure. */
static bool admit_networks(const struct submit_jobs_request *request,
                           struct sandbox_network **networks, struct error *err)
{
    for (size_t i = 0; i < request->jobs.count; i++) {
        networks[i] = network_admit(request->tenant, request->key_id,
                                    &request->jobs.items[i].spec.sandbox.network, err);
        if (networks[i] == NULL) {
            return text_is_empty(request->batch_id) ? false : error_wrap(err, "jobs[%zu]", i);
        }
    }
    return true;
}

static void enqueue(const struct submit_jobs_request *request, size_t index,
                    const struct sandbox_network *network)
{
    struct job_record record = {
        .id = request->jobs.items[index].id,
        .tenant = request->tenant,
        .batch_id = request->batch_id,
        .spec = request->jobs.items[index].spec,
        .created_at = clock_unix_ms(),
    };
    record.spec.sandbox.network = *network;
    struct job *job = job_hold(&record);
    lanes_add(job, &record);
    job_release(job);
}

static bool accept_jobs(const struct submit_jobs_request *request, struct error *err)
{
    AUTO_FREE struct sandbox_network **networks =
        NEW_ARRAY(struct sandbox_network *, request->jobs.count);
    bool is_admitted = admit(request, err) && admit_networks(request, networks, err);
    for (size_t i = 0; i < request->jobs.count; i++) {
        if (is_admitted && !request->check_only) {
            enqueue(request, i, networks[i]);
        }
        free(networks[i]);
    }
    return is_admitted;
}

static void submit(void *context, struct job *first)
{
    AUTO_FREE struct asking *asking = context;
    struct submit_jobs_request fixed = *(const struct submit_jobs_request *)asking->request;
    const struct submit_jobs_request *request = &fixed;
    AUTO_FREE struct job_submission *space = NEW_ARRAY(struct job_submission, fixed.jobs.count);
    struct error err;
    if (first == NULL && !(fix_templates(&fixed, space, &err) && accept_jobs(request, &err))) {
        bus_answer(asking->exchange, NULL, &err);
        return;
    }
    store_answer(asking->exchange, nothing_type(), NULL);
    dispatch_wake();
}

void jobs_submit(struct bus_exchange *exchange, const void *request)
{
    const struct job_submission_list *jobs = &((const struct submit_jobs_request *)request)->jobs;
    ask_about(jobs->count > 0 ? jobs->items[0].id : "", submit, exchange, request);
}

static void cancel(void *context, struct job *job)
{
    AUTO_FREE struct asking *asking = context;
    const struct job_selector *selector = asking->request;
    if (job == NULL || !text_equal(job->record->tenant, selector->tenant)) {
        struct error err;
        error_set(&err, ERR_NOT_FOUND, "there is no job %s", selector->id);
        bus_answer(asking->exchange, NULL, &err);
        return;
    }
    if (!job_is_finished(job->record)) {
        job_cancel(job);
    }
    store_answer(asking->exchange, nothing_type(), NULL);
}

void jobs_cancel(struct bus_exchange *exchange, const void *request)
{
    ask_about(((const struct job_selector *)request)->id, cancel, exchange, request);
}

void jobs_report(struct bus_exchange *exchange, const void *request)
{
    AUTO_BUFFER rows = {0};
    const struct queue_tenant *tenant = NULL;
    TAILQ_FOREACH(tenant, &job_queue.tenants, link) {
        struct tenant_depth row = {lanes_tenant_name(tenant), queue_tenant_depth(tenant),
                                   tenant->running};
        if (row.queued > 0 || row.running > 0) {
            buffer_append(&rows, BYTES_OF(&row, sizeof(row)));
        }
    }
    struct queue_depth depth = {
        .tenants = {(const struct tenant_depth *)rows.data,
                    rows.size / sizeof(struct tenant_depth)},
    };
    bus_answer(exchange, &depth, NULL);
}
