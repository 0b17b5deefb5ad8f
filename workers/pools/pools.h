/* The source of VMs for sandboxes: a pool for each shape, kept as full as the broker asks. */
#pragma once

#include "boots/boot.h"
#include "vm/vm.h"

/* What a request is given: a running VM with no step in flight, whose owner must be set at once. */
struct pool_grant {
    struct vm *vm;
    bool was_warm;
    const char *boot_name;
    const char *default_user;
};

/* `grant` is borrowed, and NULL on failure. */
typedef void (*grant_fn)(void *context, const struct pool_grant *grant, const struct error *err);

/* Lives in its owner's struct. */
struct pool_request {
    TAILQ_ENTRY(pool_request) link;
    struct pool *pool; /* NULL unless it waits */
    bool retried;
    grant_fn done;
    void *context;
};

/* `on_change` is told when the pools' status or readiness changes. */
void pools_setup(void (*on_change)(void));

/* The shape is already counted in capacity.promised. */
void pools_request(struct pool_request *request, const struct shape *shape, grant_fn done,
                   void *context);

/* The request does not complete. Does nothing if it already has. */
void pools_cancel(struct pool_request *request);

/* Pools that are not listed are emptied. */
void pools_set_targets(struct pool_status_list targets);

/* Boots this shape, and keeps its boot at hand, in place of any earlier default. */
void pools_set_default(const struct shape *shape);

/* Whether the default shape has booted. `problem` is set to why it could not, or to NULL. */
bool pools_are_ready(const char **problem);

/* Returns the count. The entries borrow from the pools, until the loop next runs. */
size_t pools_report(struct pool_status statuses[POOLS_PER_NODE_MAX]);

/* A client is waiting for something, so refills should hold back for a moment. */
void pools_note_activity(void);

/* capacity.promised has changed. */
void pools_review(void);
