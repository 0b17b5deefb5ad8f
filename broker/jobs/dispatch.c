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

static void take_turn(void *context)
{
    struct lane *lane = offered == NULL ? (struct lane *)queue_next(&job_queue) : NULL;
    if (lane == NULL) {
        return;
    }
    struct placement placement;
    struct error err;
    bool has_room = hosts_choose(&lane->record->needs, &placement, &err);
    /* Asking costs more than choosing, and the answer seldom changes. */
    bool is_hopeless = !has_room && lane->check_at <= clock_steady_ms() &&
                       !hosts_could_run(&lane->record->needs, &err);
    if (!has_room && !is_hopeless) {
        if (lane->check_at <= clock_steady_ms()) {
            lane->check_at = clock_steady_ms() + LANE_CHECK_MS;
        }
        queue_block(&job_queue, &lane->order);
        go_on(NULL);
        return;
    }
    struct job *job = lane_first(lane, go_on);
    if (job != NULL && is_hopeless) {
        job_fail(job, &err);
        go_on(NULL);
    } else if (job != NULL) {
        make_offer(job);
    }
}

void dispatch_wake(void)
{
    queue_unblock(&job_queue);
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
