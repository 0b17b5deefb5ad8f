/* How many warm sandboxes one host should keep, for each shape. Pure.
 *
 * A pool grows by one with each claim that found it empty. Once claims stop it falls back to its
 * floor: the operator's size for the stock shape, and for any other, one and in the end none.
 * What tenants have reserved comes on top of the floor. */
#pragma once

#include "schemas/messages.h"

enum {
    POOL_BURST_MS = 20 * 1000,
    POOL_INTEREST_MS = 5 * 60 * 1000,
};

struct pool {
    char template_digest[ID_MAX + 1];
    uint64_t vcpus;
    uint64_t memory_mib;
    uint64_t floor;
    uint64_t reserved;
    uint64_t target;
    uint64_t ready;
    uint64_t claimed_ms;
};

/* Starts zeroed. */
struct pools {
    size_t count;
    struct pool items[POOLS_PER_NODE_MAX];
};

struct pool_limits {
    uint64_t floor; /* 0 turns all pools off, but for the reserved ones */
    uint64_t max;
};

/* Gives the floor to this shape and takes it from any other. `stock` may be NULL. */
void pools_set_stock(struct pools *pools, const struct shape *stock, struct pool_limits limits);

/* These set what is reserved anew. The second fails if the host has all the pools that it may. */
void pools_clear_reserved(struct pools *pools);
bool pools_reserve(struct pools *pools, const struct shape *shape, uint64_t count);

/* The last pool takes its place. */
void pools_remove(struct pools *pools, size_t index);

uint64_t pools_ready(const struct pools *pools, const struct shape *shape);

/* Counts one warm sandbox as spoken for, until the worker next reports. */
void pools_take(struct pools *pools, const struct shape *shape);

void pools_note_claim(struct pools *pools, const struct shape *shape, bool was_warm,
                      struct pool_limits limits, uint64_t now_ms);
void pools_note_report(struct pools *pools, struct pool_status_list report);
void pools_shrink(struct pools *pools, uint64_t now_ms);

/* The result lies in `space`, and borrows from `pools`. */
struct pool_status_list pools_describe(const struct pools *pools,
                                       struct pool_status space[POOLS_PER_NODE_MAX]);
