#include "pools.h"

#include <sys/param.h>

#include "common/core/text.h"

/* pools->count if there is none. */
static size_t index_of(const struct pools *pools, const struct shape *shape)
{
    size_t index = 0;
    for (; index < pools->count; index++) {
        const struct pool *pool = &pools->items[index];
        if (pool->vcpus == shape->vcpus && pool->memory_mib == shape->memory_mib &&
            text_equal(pool->template_digest, shape->template_digest)) {
            break;
        }
    }
    return index;
}

static struct pool *find(struct pools *pools, const struct shape *shape)
{
    size_t index = index_of(pools, shape);
    return index == pools->count ? NULL : &pools->items[index];
}

/* NULL if the host has all the pools that it may. */
static struct pool *find_or_add(struct pools *pools, const struct shape *shape)
{
    struct pool *pool = find(pools, shape);
    if (pool == NULL && pools->count < POOLS_PER_NODE_MAX) {
        pool = &pools->items[pools->count++];
        *pool = (struct pool){.vcpus = shape->vcpus, .memory_mib = shape->memory_mib};
        text_store(pool->template_digest, sizeof(pool->template_digest), shape->template_digest);
    }
    return pool;
}

void pools_set_stock(struct pools *pools, const struct shape *stock, struct pool_limits limits)
{
    for (size_t i = 0; i < pools->count; i++) {
        pools->items[i].floor = 0;
    }
    struct pool *pool = stock == NULL || limits.floor == 0 ? NULL : find_or_add(pools, stock);
    if (pool != NULL) {
        pool->floor = limits.floor;
        pool->target = MAX(pool->target, pool->floor);
    }
}

void pools_clear_reserved(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++) {
        pools->items[i].reserved = 0;
    }
}

bool pools_reserve(struct pools *pools, const struct shape *shape, uint64_t count)
{
    struct pool *pool = find_or_add(pools, shape);
    if (pool != NULL) {
        pool->reserved += count;
        pool->target = MAX(pool->target, pool->floor + pool->reserved);
    }
    return pool != NULL;
}

void pools_remove(struct pools *pools, size_t index)
{
    pools->items[index] = pools->items[--pools->count];
}

uint64_t pools_ready(const struct pools *pools, const struct shape *shape)
{
    size_t index = index_of(pools, shape);
    return index == pools->count ? 0 : pools->items[index].ready;
}

void pools_take(struct pools *pools, const struct shape *shape)
{
    struct pool *pool = find(pools, shape);
    if (pool != NULL && pool->ready > 0) {
        pool->ready--;
    }
}

void pools_note_claim(struct pools *pools, const struct shape *shape, bool was_warm,
                      struct pool_limits limits, uint64_t now_ms)
{
    struct pool *pool = limits.floor == 0 ? NULL : find_or_add(pools, shape);
    if (pool == NULL) {
        return;
    }
    pool->claimed_ms = now_ms;
    if (pool->target < limits.max && (!was_warm || pool->target == 0)) {
        pool->target++;
    }
}

void pools_note_report(struct pools *pools, struct pool_status_list report)
{
    for (size_t i = 0; i < pools->count; i++) {
        pools->items[i].ready = 0;
    }
    for (size_t i = 0; i < report.count; i++) {
        struct pool *pool = find(pools, &report.items[i].shape);
        if (pool != NULL) {
            pool->ready = report.items[i].ready;
        }
    }
}

void pools_shrink(struct pools *pools, uint64_t now_ms)
{
    for (size_t i = pools->count; i > 0; i--) {
        struct pool *pool = &pools->items[i - 1];
        uint64_t quiet_ms = pool->claimed_ms == 0 ? UINT64_MAX : now_ms - pool->claimed_ms;
        if (quiet_ms >= POOL_BURST_MS) {
            uint64_t kept = quiet_ms < POOL_INTEREST_MS ? MIN(pool->target, 1) : 0;
            pool->target = MAX(pool->floor + pool->reserved, kept);
        }
        if (pool->target == 0) {
            pools_remove(pools, i - 1);
        }
    }
}

struct pool_status_list pools_describe(const struct pools *pools,
                                       struct pool_status space[POOLS_PER_NODE_MAX])
{
    for (size_t i = 0; i < pools->count; i++) {
        const struct pool *pool = &pools->items[i];
        space[i] = (struct pool_status){
            .shape = {pool->template_digest, pool->vcpus, pool->memory_mib},
            .target = pool->target,
            .ready = pool->ready,
        };
    }
    return (struct pool_status_list){space, pools->count};
}
