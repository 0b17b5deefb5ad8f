/* One shape's boot, spare VMs and waiting requests. pools.c decides; these functions carry out. */
#pragma once

#include "pools.h"

struct pool {
    struct shape *shape;
    uint64_t target;
    struct boot *boot;
    struct boot *booting; /* borrowed, until it is acquired */
    bool bootable;        /* the last attempt succeeded */

    TAILQ_HEAD(, pool_request) requests;
    size_t waiting;
    TAILQ_HEAD(spare_list, spare) spares; /* oldest first */
    size_t restoring;
    size_t warming;
    size_t warm;

    unsigned failures; /* in a row */
    struct error last_failure;
    uint64_t retry_at_ms; /* for background work; a request never waits for this */
    uint64_t short_since_ms;
    uint64_t used_at_ms;
};

struct pool *pool_new(const struct shape *shape);

/* Only for one with no boot in progress, no spare and no request. */
void pool_free(struct pool *pool);

void pool_enqueue(struct pool *pool, struct pool_request *request);
void pool_dequeue(struct pool_request *request);

/* Spares less requests: negative if some request has no VM on its way. */
int64_t pool_surplus(const struct pool *pool);

void pool_boot(struct pool *pool);
void pool_restore(struct pool *pool);

/* Gives warm VMs to waiting requests. */
void pool_serve(struct pool *pool);

/* Ends the newest spare. */
void pool_evict(struct pool *pool);
