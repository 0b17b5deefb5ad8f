#include "queue.h"

#include <sys/param.h>

static bool lane_precedes(const struct queue_lane *one, const struct queue_lane *other)
{
    if (one->priority != other->priority) {
        return one->priority > other->priority;
    }
    if (one->is_retry != other->is_retry) {
        return one->is_retry;
    }
    return one->served_turn < other->served_turn;
}

static bool tenant_precedes(const struct queue_tenant *one, const struct queue_tenant *other)
{
    if (one->running != other->running) {
        return one->running < other->running;
    }
    return one->served_turn < other->served_turn;
}

void queue_add_lane(struct queue_lane *lane)
{
    struct queue_tenant *tenant = lane->tenant;
    struct queue_lane *above = TAILQ_LAST(&tenant->lanes, queue_lanes);
    while (above != NULL && lane_precedes(lane, above)) {
        above = TAILQ_PREV(above, queue_lanes, link);
    }
    if (above == NULL) {
        TAILQ_INSERT_HEAD(&tenant->lanes, lane, link);
    } else {
        TAILQ_INSERT_AFTER(&tenant->lanes, above, lane, link);
    }
    tenant->passed = NULL;
}

void queue_remove_lane(struct queue_lane *lane)
{
    TAILQ_REMOVE(&lane->tenant->lanes, lane, link);
    lane->tenant->passed = NULL;
}

static bool is_blocked(const struct queue *queue, const struct queue_lane *lane)
{
    return lane != NULL && lane->blocked_until > queue->round;
}

static struct queue_lane *best_lane(const struct queue *queue, struct queue_tenant *tenant)
{
    struct queue_lane *lane =
        is_blocked(queue, tenant->passed) ? tenant->passed : TAILQ_FIRST(&tenant->lanes);
    for (tenant->passed = NULL; is_blocked(queue, lane); lane = TAILQ_NEXT(lane, link)) {
        tenant->passed = lane;
    }
    while (lane != NULL && (lane->depth == 0 || is_blocked(queue, lane))) {
        lane = TAILQ_NEXT(lane, link);
    }
    return lane;
}

struct queue_lane *queue_next(struct queue *queue)
{
    struct queue_lane *best = NULL;
    struct queue_tenant *tenant = NULL;
    TAILQ_FOREACH(tenant, &queue->tenants, link) {
        if (tenant->blocked_until <= queue->round &&
            (best == NULL || tenant_precedes(tenant, best->tenant))) {
            struct queue_lane *lane = best_lane(queue, tenant);
            best = lane != NULL ? lane : best;
        }
    }
    return best;
}

void queue_note_served(struct queue *queue, struct queue_lane *lane)
{
    lane->served_turn = ++queue->turn;
    lane->tenant->served_turn = queue->turn;
    queue_remove_lane(lane);
    queue_add_lane(lane);
}

void queue_block(const struct queue *queue, struct queue_lane *lane)
{
    if (!is_blocked(queue, lane->tenant->passed)) {
        lane->tenant->passed = NULL; /* of an earlier round */
    }
    lane->blocked_until = queue->round + 1;
}

void queue_unblock(struct queue *queue)
{
    queue->round++;
}

bool queue_is_overdue(const struct queue *queue, const struct queue_lane *lane)
{
    return queue->turn - lane->served_turn >= QUEUE_OVERTAKES_MAX &&
           lane->tenant->keeps_host_until <= queue->round;
}

void queue_note_host_kept(const struct queue *queue, struct queue_tenant *tenant)
{
    tenant->keeps_host_until = queue->round + 1;
}

void queue_block_tenant(const struct queue *queue, struct queue_tenant *tenant)
{
    tenant->blocked_until = queue->round + 1;
}

uint64_t queue_tenant_depth(const struct queue_tenant *tenant)
{
    uint64_t depth = 0;
    const struct queue_lane *lane = NULL;
    TAILQ_FOREACH(lane, &tenant->lanes, link) {
        depth += lane->depth;
    }
    return depth;
}

bool queue_retries(const struct job_spec *spec, uint64_t attempts, enum attempt_end end)
{
    bool is_wanted = end == ATTEMPT_LOST || (end == ATTEMPT_EXITED_BADLY && spec->retry_on_failure);
    return is_wanted && attempts < spec->max_attempts;
}

uint64_t queue_backoff_ms(uint64_t failures, uint64_t first_ms, uint64_t max_ms)
{
    uint64_t delay = first_ms;
    for (uint64_t i = 1; i < failures && delay < max_ms; i++) {
        delay *= 2;
    }
    return MIN(delay, max_ms);
}
