/* One job at a time is offered to the lifecycle, as an ordinary create. If that comes to choose a
 * host, jobs_place makes the job run, in the batch that saves its sandbox: so no crash can part the
 * two. If it is refused first, the job has not left its place. */
#include "dispatch.h"

#include "attempt.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "ending.h"
#include "hosts.h"
#include "jobs.h"
#include "lanes.h"
#include "operations.h"
#include "tenants/tenants.h"

enum {
    /* For room that appears without a word: a host joins, or a sandbox is deleted. */
    TICK_MS = 100,
    /* The sandbox outlives the command's timeout by this, to hand its results over. */
    SANDBOX_SLACK_MS = 60 * 60 * 1000,
};

struct offer {
    struct job *job;
    struct job_record *record; /* a copy, for the request to borrow from */
    struct id sandbox_id;
    struct id operation_id;
    struct operate_request request;
};

static struct offer *offered;
static struct task turn;
static bool is_woken;

static void take_turn(void *context);

static void go_on(void *context)
{
    task_defer(&turn, take_turn, NULL);
}

static bool may_pass(const struct error *err)
{
    return error_kind_of(err->code)->retryable || err->code == ERR_QUOTA;
}

static void on_offer_answered(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct offer *offer = context;
    struct lane *lane = lane_find(offer->job->record->lane);
    if (offer == offered) {
        offered = NULL;
        if (lane != NULL && (err == NULL || may_pass(err))) {
            queue_block(&job_queue, &lane->order);
        } else if (lane != NULL) {
            job_fail(offer->job, err);
        }
        go_on(NULL);
    }
    job_release(offer->job);
    free(offer->record);
}

static void make_offer(struct job *job)
{
    struct offer *offer = NEW(struct offer);
    offer->job = job_hold(job->record);
    offer->record = MESSAGE_COPY(job_record, job->record);
    offer->sandbox_id = id_new("sbx_");
    offer->operation_id = attempt_operation_id(offer->sandbox_id.text);
    offer->request = (struct operate_request){
        .operation_id = offer->operation_id.text,
        .sandbox_id = offer->sandbox_id.text,
        .tenant = offer->record->tenant,
        .action = ACTION_CREATE,
        .spec = offer->record->spec.sandbox,
    };
    offer->request.spec.job_id = offer->record->id;
    offer->request.spec.deadline = (struct deadline){
        .timeout_ms = offer->record->spec.command.timeout_ms + SANDBOX_SLACK_MS,
        .fixed = true,
    };
    offered = offer;
    operation_submit(&offer->request, on_offer_answered, offer);
}

struct node *jobs_place(const char *sandbox_id, const struct sandbox_spec *spec,
                        struct placement *placement, struct error *err)
{
    bool is_offered = offered != NULL && text_equal(sandbox_id, offered->sandbox_id.text);
    struct lane *lane = is_offered ? lane_find(offered->job->record->lane) : NULL;
    if (lane == NULL) {
        error_set(err, ERR_CANCELED, "the job %s is no longer queued", spec->job_id);
        return NULL;
    }
    if (!hosts_choose(spec, placement, err)) {
        return NULL;
    }
    struct node *node = nodes_take(placement);
    queue_note_served(&job_queue, &lane->order);

    struct job *job = TAKE(offered)->job;
    struct job_record record = *job->record;
    lanes_remove(&record);
    record.state = JOB_RUNNING;
    record.attempts++;
    record.sandbox_id = sandbox_id;
    record.node = node->record->info.name;
    record.started_at = clock_unix_ms();
    job_save(job, &record);
    attempt_follow(job);
    go_on(NULL);
    return node;
}

/* Smaller jobs would take each bit of room as it appears, so an overdue lane keeps what it lacks.
 * It keeps nothing unless the end of other jobs is enough to let it run. */
static void pass_over(struct lane *lane)
{
    queue_block(&job_queue, &lane->order);
    const struct job_lane *record = lane->record;
    if (!queue_is_overdue(&job_queue, &lane->order) ||
        !tenant_fits_without_jobs(record->tenant, &record->needs)) {
        return;
    }
    struct node *node = hosts_await(&record->needs);
    if (node == NULL) {
        return;
    }
    struct error over_quota;
    if (tenant_check_quota(record->tenant, &record->needs, &over_quota)) {
        hosts_keep(node);
        queue_note_host_kept(&job_queue, lane->order.tenant);
    } else {
        queue_block_tenant(&job_queue, lane->order.tenant);
    }
}

/* Asking costs more than choosing, and the answer seldom changes. */
static bool check_could_run(struct lane *lane, struct error *err)
{
    if (clock_steady_ms() < lane->check_at) {
        return true;
    }
    if (!hosts_could_run(&lane->record->needs, err)) {
        return false;
    }
    lane->check_at = clock_steady_ms() + LANE_CHECK_MS;
    return true;
}

static void take_turn(void *context)
{
    if (offered != NULL) {
        return;
    }
    /* Only between offers, or one could take a host that its round had kept. */
    if (is_woken) {
        is_woken = false;
        queue_unblock(&job_queue);
        hosts_open_all();
    }
    struct lane *lane = (struct lane *)queue_next(&job_queue);
    if (lane == NULL) {
        return;
    }
    const struct sandbox_spec *needs = &lane->record->needs;
    struct placement placement;
    struct error err;
    bool has_room = tenant_check_quota(lane->record->tenant, needs, &err) &&
                    hosts_choose(needs, &placement, &err);
    if (!has_room && check_could_run(lane, &err)) {
        pass_over(lane);
        go_on(NULL);
        return;
    }
    struct job *job = lane_first(lane, go_on);
    if (job != NULL && has_room) {
        make_offer(job);
    } else if (job != NULL) {
        job_fail(job, &err);
        go_on(NULL);
    }
}

void dispatch_wake(void)
{
    is_woken = true;
    go_on(NULL);
}

static void on_tick(void *context)
{
    dispatch_wake();
}

void dispatch_start(void)
{
    timer_repeat(timer_new(on_tick, NULL), TICK_MS);
}
