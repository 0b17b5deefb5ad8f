/* Every event only asks for a review. A review looks at all pools afresh, and in order of urgency
 * serves requests, starts VMs for them, and refills. Room is given back just after it. */
#include <inttypes.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "node/capacity.h"
#include "pool.h"
#include "refill.h"

enum {
    RESTORES_PER_CORE = 2,
    CORES_PER_BACKGROUND_JOB = 2,
    /* An unused pool keeps its checked boot for a while, unless there are many such pools. */
    IDLE_POOL_MS = 600000,
    IDLE_POOLS_MAX = 8,
    REVIEW_INTERVAL_MS = 5000,
};

static struct {
    struct map by_shape;
    struct pool *standard; /* of the default shape */
    uint64_t last_activity_ms;
    struct task review;
    struct task trim;
    struct timer *next_review;
    void (*on_change)(void);
    bool was_ready;
    size_t warm_before;
} pools;

/* What all pools are doing. */
struct totals {
    size_t booting;
    size_t restoring;
    size_t warming;
    size_t waiting_for_vm; /* and not for a boot */
    struct load borrowed;
};

static char *key_of(const struct shape *shape)
{
    return text_format("%s/%" PRIu64 "/%" PRIu64, shape->template_digest, shape->vcpus,
                       shape->memory_mib);
}

static struct pool *pool_for(const struct shape *shape)
{
    AUTO_FREE char *key = key_of(shape);
    struct pool *pool = map_get(&pools.by_shape, key);
    if (pool == NULL) {
        pool = pool_new(shape);
        map_put(&pools.by_shape, key, pool);
    }
    return pool;
}

static struct totals count_all(void)
{
    struct totals totals = {0};
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        totals.booting += pool->booting != NULL && !boot_is_waiting(pool->booting);
        totals.restoring += pool->restoring;
        totals.warming += pool->warming;
        totals.waiting_for_vm += pool->boot != NULL ? pool->waiting : 0;
        load_add(&totals.borrowed, pool->shape, (uint64_t)MAX(pool_surplus(pool), 0));
    }
    return totals;
}

static size_t background_jobs_max(void)
{
    return MAX(capacity.real.vcpus / CORES_PER_BACKGROUND_JOB, 1);
}

static void start_for_requests(struct pool *pool)
{
    while (pool_surplus(pool) < 0 && !pool->booting) {
        struct totals totals = count_all();
        if (pool->boot == NULL && totals.booting <= background_jobs_max()) {
            pool_boot(pool);
        } else if (pool->boot != NULL &&
                   totals.restoring < capacity.real.vcpus * RESTORES_PER_CORE) {
            pool_restore(pool);
        } else {
            return;
        }
    }
}

static void give_back_room(struct pool *pool)
{
    if (pool->booting != NULL && pool->waiting == 0 && pool->target == 0) {
        boot_abandon(pool->booting);
    }
    while (pool_surplus(pool) > (int64_t)pool->target ||
           (pool_surplus(pool) > 0 && !capacity_holds(&capacity, count_all().borrowed))) {
        pool_evict(pool);
    }
}

/* A task of its own, behind those that are queued: a new sandbox has its room at once, but asks for
 * its VM in a task, and would otherwise cost the very spare that it is about to take. */
static void trim(void *context)
{
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        give_back_room(pool);
    }
}

static bool has_room_for_spare(const struct pool *pool, struct totals totals)
{
    struct error ignored;
    load_add(&totals.borrowed, pool->shape, 1);
    return capacity_check(&capacity, pool->shape, &ignored) &&
           capacity_holds(&capacity, totals.borrowed);
}

/* Starts at most one piece of work, which leads to another review. Returns when to look again. */
static uint64_t refill(struct pool *pool, uint64_t now)
{
    bool is_short = pool_surplus(pool) < (int64_t)pool->target;
    if (!is_short || pool->short_since_ms == 0) {
        pool->short_since_ms = is_short ? now : 0;
    }
    if (!is_short && (pool != pools.standard || pool->boot != NULL)) {
        return REVIEW_INTERVAL_MS;
    }
    struct refill_times times = {pools.last_activity_ms, pool->short_since_ms, pool->retry_at_ms};
    uint64_t delay = refill_delay_ms(times, now);
    if (delay > 0) {
        return delay;
    }
    struct totals totals = count_all();
    bool has_room = has_room_for_spare(pool, totals);
    if (pool->boot == NULL) {
        if (!pool->booting && totals.booting < background_jobs_max() &&
            (has_room || pool == pools.standard)) {
            pool_boot(pool);
        }
    } else if (has_room && totals.waiting_for_vm == 0 &&
               totals.restoring + totals.warming < background_jobs_max()) {
        pool_restore(pool);
    }
    return REVIEW_INTERVAL_MS;
}

static bool is_idle(const struct pool *pool)
{
    return pool != pools.standard && pool->target == 0 && !pool->booting && pool->waiting == 0 &&
           TAILQ_EMPTY(&pool->spares);
}

static void drop_an_idle_pool(uint64_t now)
{
    struct pool *oldest = NULL;
    size_t idle = 0;
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        if (is_idle(pool)) {
            idle++;
            oldest = oldest == NULL || pool->used_at_ms < oldest->used_at_ms ? pool : oldest;
        }
    }
    if (oldest != NULL && (idle > IDLE_POOLS_MAX || oldest->used_at_ms + IDLE_POOL_MS < now)) {
        AUTO_FREE char *key = key_of(oldest->shape);
        pool_free(map_remove(&pools.by_shape, key));
        pools_review();
    }
}

/* Only to report sooner than the next heartbeat would, so a rare miss does no harm. That a create
 * has taken a warm VM is no news to the broker, which sent it. */
static void announce_changes(void)
{
    const char *problem = NULL;
    bool is_ready = pools_are_ready(&problem);
    size_t warm = 0;
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        warm += pool->warm;
    }
    bool is_news = is_ready != pools.was_ready || warm > pools.warm_before;
    pools.was_ready = is_ready;
    pools.warm_before = warm;
    if (is_news) {
        pools.on_change();
    }
}

static void review(void *context)
{
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        pool_serve(pool);
        start_for_requests(pool);
    }
    task_cancel(&pools.trim);
    task_defer(&pools.trim, trim, NULL);
    uint64_t now = clock_steady_ms();
    uint64_t soonest = REVIEW_INTERVAL_MS;
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        uint64_t delay = refill(pool, now);
        soonest = MIN(soonest, delay);
    }
    timer_start(pools.next_review, soonest);
    drop_an_idle_pool(now);
    announce_changes();
}

void pools_review(void)
{
    task_defer(&pools.review, review, NULL);
}

void pools_setup(void (*on_change)(void))
{
    pools.on_change = on_change;
    pools.next_review = timer_new(review, NULL);
}

void pools_note_activity(void)
{
    pools.last_activity_ms = clock_steady_ms();
}

void pools_request(struct pool_request *request, const struct shape *shape, grant_fn done,
                   void *context)
{
    *request = (struct pool_request){.done = done, .context = context};
    pool_enqueue(pool_for(shape), request);
    pools_note_activity();
    pools_review();
}

void pools_cancel(struct pool_request *request)
{
    if (request->pool != NULL) {
        pool_dequeue(request);
        pools_review();
    }
}

void pools_set_targets(struct pool_status_list targets)
{
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        pool->target = 0;
    }
    for (size_t i = 0; i < targets.count; i++) {
        const struct pool_status *wanted = &targets.items[i];
        if (wanted->target > 0) {
            pool_for(&wanted->shape)->target = MIN(wanted->target, capacity.limit.vms);
        }
    }
    pools_review();
}

void pools_set_default(const struct shape *shape)
{
    pools.standard = pool_for(shape);
    pools_review();
}

bool pools_are_ready(const char **problem)
{
    const struct pool *pool = pools.standard;
    bool has_failed = pool != NULL && !pool->bootable && pool->failures > 0;
    *problem = has_failed ? pool->last_failure.message : NULL;
    return pool != NULL && pool->bootable;
}

size_t pools_report(struct pool_status statuses[POOLS_PER_NODE_MAX])
{
    size_t count = 0;
    MAP_FOREACH(struct pool, pool, &pools.by_shape) {
        if ((pool->target > 0 || pool->warm > 0) && count < POOLS_PER_NODE_MAX) {
            statuses[count++] = (struct pool_status){*pool->shape, pool->target, pool->warm};
        }
    }
    return count;
}
