#include "heartbeats.h"

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "driver.h"
#include "network/delivery.h"
#include "node_identity.h"
#include "reconcile.h"
#include "snapshots/drain.h"
#include "store/store.h"
#include "templates/stock.h"

enum {
    TICK_MS = 500,
    /* A silent host first gets no new work. Only after node_timeout are its sandboxes given up. */
    AWAY_MS = 4000,
    /* For what no reconnection reveals, such as an order that arrived very late. */
    INVENTORY_INTERVAL_MS = 60 * 1000,
};

static void connect_node(struct node *node, const struct heartbeat *beat)
{
    log_info("%s has joined", beat->info.name);
    bool is_other_cluster =
        !text_is_empty(beat->cluster_id) && !text_equal(beat->cluster_id, store_cluster_id());
    if (is_other_cluster || beat->generation > node->generation) {
        node->record->holds_strays = true;
        node->record->holds_stray_snapshots = true;
        node_save(node);
    }
    if (beat->generation > node->generation) {
        node_raise_generation(node, beat->generation);
    }
    node->evacuating &= text_equal(node->incarnation, beat->incarnation);
    text_store(node->incarnation, sizeof(node->incarnation), beat->incarnation);
    node->connected = true;
    node->reconciled = false;
    reconcile_node(node);
    delivery_request_on(node);
}

static uint64_t pools_fingerprint(const struct pools *pools)
{
    uint64_t sum = pools->count;
    for (size_t i = 0; i < pools->count; i++) {
        sum = (sum * 1031 + pools->items[i].target) * 1031 + pools->items[i].ready;
    }
    return sum;
}

void heartbeats_serve(struct bus_exchange *exchange, const void *request)
{
    const struct heartbeat *beat = request;
    struct error err;
    struct node *node = node_identity_check(beat, &err) ? node_register(&beat->info, &err) : NULL;
    if (node == NULL) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    bool is_joining = !node->connected || !text_equal(node->incarnation, beat->incarnation);
    if (is_joining) {
        connect_node(node, beat);
    }
    node->silent_ms = 0;
    node->ready = beat->ready;
    node->leaving = beat->leaving;
    node->host.free_disk_mib = beat->free_disk_mib;
    text_store(node->problem, sizeof(node->problem), beat->problem);
    text_store(node->stock_problem, sizeof(node->stock_problem), beat->stock_problem);
    pools_note_report(&node->host.pools, beat->pools);
    node_refresh(node);

    /* A worker speaks only for its own sandboxes. */
    for (size_t i = 0; i < beat->changes.count; i++) {
        struct sandbox *sandbox = map_get(&node->sandboxes, beat->changes.items[i].id);
        if (sandbox != NULL) {
            driver_observe(sandbox, &beat->changes.items[i]);
        }
    }

    struct pool_status space[POOLS_PER_NODE_MAX];
    struct heartbeat_reply reply = {
        .cluster_id = store_cluster_id(),
        .epoch = store_epoch(),
        .wanted_stock = stock_wanted(),
        .pools = pools_describe(&node->host.pools, space),
        .may_leave = node->leaving && drain_is_done(node),
    };
    if (is_joining || reply.may_leave || beat->changes.count > 0 ||
        beat->generation < node->generation) {
        reply.generation = node->generation; /* a worker may learn only of one that is saved */
        store_answer(exchange, heartbeat_reply_type(), &reply);
    } else {
        bus_answer(exchange, &reply, NULL);
    }
}

static void tend_connected(struct node *node)
{
    node->round_age_ms += TICK_MS;
    if (node->wants_inventory || node->round_age_ms >= INVENTORY_INTERVAL_MS) {
        reconcile_node(node);
    }
    pools_shrink(&node->host.pools, clock_steady_ms());
    uint64_t fingerprint = pools_fingerprint(&node->host.pools);
    if (fingerprint != node->saved_pools) {
        node->saved_pools = fingerprint;
        node_save(node);
    }
}

/* Silence is counted in ticks, not read from a clock, so the broker's own stall loses no host. */
static void on_tick(void *context)
{
    for (size_t i = 0; i < node_count(); i++) {
        struct node *node = node_at(i);
        node->silent_ms += TICK_MS;
        if (node->connected && node->silent_ms > AWAY_MS) {
            log_warn("%s has gone silent", node->record->info.name);
            node->connected = false;
            node_refresh(node);
        }
        if (node->connected) {
            tend_connected(node);
        } else if (node->silent_ms > settings.node_timeout_ms) {
            MAP_FOREACH(struct sandbox, sandbox, &node->sandboxes) {
                driver_abandon(sandbox);
            }
        }
    }
}

void heartbeats_start(void)
{
    timer_repeat(timer_new(on_tick, NULL), TICK_MS);
    MAP_FOREACH(struct sandbox, sandbox, sandboxes_all()) {
        driver_advance(sandbox);
    }
}
