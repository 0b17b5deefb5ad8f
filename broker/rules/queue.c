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

static struct queue_lane *best_lane(const struct queue *queue, const struct queue_tenant *tenant)
{
    struct queue_lane *best = NULL;
    struct queue_lane *lane = NULL;
    TAILQ_FOREACH(lane, &tenant->lanes, link) {
        if (lane->depth > 0 && lane->blocked_until <= queue->round &&
            (best == NULL || lane_precedes(lane, best))) {
            best = lane;
        }
    }
    return best;
}

struct queue_lane *queue_next(const struct queue *queue)
{
    struct queue_lane *best = NULL;
    const struct queue_tenant *tenant = NULL;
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
}

void queue_block(const struct queue *queue, struct queue_lane *lane)
{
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
