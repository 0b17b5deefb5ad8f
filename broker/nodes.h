/* The workers that have joined: what they say of themselves, and how to reach them. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "rules/placement.h"

/* Lives until it is removed and nothing holds it. */
struct node {
    struct host host; /* first, so that a placement's host is its node */
    size_t holds;
    struct node_record *record;
    uint64_t generation;
    struct map sandboxes; /* that occupy it */

    /* From its heartbeats. */
    struct bus_client *orders;
    char incarnation[ID_MAX + 1];
    bool connected;
    bool ready;
    char problem[ERROR_MESSAGE_MAX + 1];
    uint64_t silent_ms;
    uint64_t saved_pools; /* a fingerprint of their sizes, as last saved */

    /* For reconcile.c. */
    bool reconciled; /* since it last connected */
    bool reconciling;
    bool wants_inventory;
    uint64_t round; /* how many inventories were asked for */
    uint64_t round_age_ms;
    uint64_t failed_rounds;
    uint64_t strays;
    uint64_t departure_round; /* the round in which a sandbox last left it */

    /* For jobs/hosts.c. */
    uint64_t kept_until;

    /* For templates/. */
    char stock_problem[ERROR_MESSAGE_MAX + 1]; /* from its heartbeats */
    uint64_t takes_builds_at; /* on the steady clock, after it has turned one down */

    /* For snapshots/. */
    bool evacuating; /* until its worker starts again */
    bool leaving;    /* as its last heartbeat said */
    bool uploading;
    bool listing_copies;
    uint64_t copies_round; /* the round in which its snapshots were last listed */
};

struct node *node_find(const char *name);
size_t node_count(void);
struct node *node_at(size_t index);
/* The same, as placement takes them. */
struct host *const *nodes_hosts(void);

/* For what keeps the pointer across a call. A removed node has no `orders`, and is not connected.
 */
struct node *node_hold(struct node *node);
void node_release(struct node *node);

/* `AUTO_NODE node = ...;` takes a hold over, and releases it on every way out. */
#define AUTO_NODE __attribute__((cleanup(node_release_at))) struct node *
void node_release_at(struct node **node);

/* Reads the nodes from Redis. They count as away until they are heard from. */
void nodes_load(task_fn done);

/* Adds the node, or brings its address and capacity up to date, and saves any change. */
struct node *node_register(const struct node_info *info, struct error *err);

/* After a change to node->record or to the pools. */
void node_save(struct node *node);

/* After a change to anything that bears on whether it takes work. */
void node_refresh(struct node *node);

struct pool_limits node_pool_limits(void);

/* Acts on a choice: counts the sandbox in its node's pool and generation. */
struct node *nodes_take(const struct placement *placement);

/* Chooses a host, and takes it. */
struct node *nodes_place(const struct sandbox_spec *spec, struct placement *placement,
                         struct error *err);

/* The host that could restore the snapshot now. It changes nothing. */
struct node *nodes_choose_for(const struct sandbox_spec *spec,
                              const struct snapshot_record *snapshot, struct error *err);

void node_raise_generation(struct node *node, uint64_t generation);

/* Forgets a node that is away and has no sandboxes. It may be freed. */
void node_remove(struct node *node);
