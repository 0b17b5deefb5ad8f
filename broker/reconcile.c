#include "reconcile.h"

#include <inttypes.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "driver.h"
#include "rules/lifecycle.h"

enum {
    TIMEOUT_MS = 5000,
    ROUNDS_BEFORE_WARNING = 2,
};

static void on_stray_destroyed(void *context, const void *status, const struct error *err)
{
    AUTO_NODE node = context;
    node->wants_inventory |= err != NULL;
}

static void handle_stray(struct node *node, const struct sandbox_status *status)
{
    if (!lifecycle_occupies_host(status->state)) {
        return;
    }
    /* It may have been suspended since the inventory was taken, and must be able to come back. */
    if (sandbox_find(status->id) != NULL && node->departure_round == node->round) {
        node->wants_inventory = true;
        return;
    }
    if (node->record->holds_strays) {
        node->strays++;
        return;
    }
    /* This also catches one that was deleted since the inventory was taken, and does it no harm. */
    log_info("ending %s on %s, which is not listed there", status->id, node->record->info.name);
    struct sandbox_order order = {.sandbox_id = status->id};
    bus_call(node->orders, CALL_DESTROY, &order, TIMEOUT_MS, on_stray_destroyed, node_hold(node));
}

static void check_listed(struct node *node, const struct map *present)
{
    MAP_FOREACH(struct sandbox, sandbox, &node->sandboxes) {
        const struct sandbox_status *status = map_get(present, sandbox->record->id);
        bool is_in_flux =
            !TAILQ_EMPTY(&sandbox->operations) || sandbox->ordered_round == node->round;
        if (status != NULL) {
            driver_observe(sandbox, status);
        } else if (is_in_flux) {
            /* The inventory may be older than its start. An order finds out for itself. */
            node->wants_inventory |= sandbox->ordered_round == node->round;
        } else {
            struct sandbox_status fate = lifecycle_missing(sandbox->record, clock_unix_ms());
            driver_observe(sandbox, &fate);
        }
    }
}

static void on_inventory(void *context, const void *reply, const struct error *err)
{
    AUTO_NODE node = context;
    const struct inventory *inventory = reply;
    node->reconciling = false;
    if (node->orders == NULL) { /* it was removed meanwhile */
        return;
    }
    if (err != NULL) {
        log_write(node->failed_rounds++ == ROUNDS_BEFORE_WARNING ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
                  "no inventory from %s: %s", node->record->info.name, err->message);
        node->wants_inventory = true;
        return;
    }
    uint64_t strays_before = node->strays;
    node->strays = 0;
    node->failed_rounds = 0;
    struct map present = {0};
    for (size_t i = 0; i < inventory->sandboxes.count; i++) {
        const struct sandbox_status *status = &inventory->sandboxes.items[i];
        map_put(&present, status->id, (void *)status);
        if (map_get(&node->sandboxes, status->id) == NULL) {
            handle_stray(node, status);
        }
    }
    check_listed(node, &present);
    map_clear(&present);

    if (node->strays > strays_before) {
        log_warn("Redis was emptied or rolled back: %s runs %" PRIu64 " sandboxes that it does not "
                 "list. They run until their deadlines, or `warren node end-strays`",
                 node->record->info.name, node->strays);
    } else if (node->strays == 0 && node->record->holds_strays) {
        node->record->holds_strays = false;
        node_save(node);
    }
    node->reconciled = true;
    node_refresh(node);
}

void reconcile_node(struct node *node)
{
    node->wants_inventory = node->reconciling;
    if (!node->reconciling) {
        node->reconciling = true;
        node->round++;
        node->round_age_ms = 0;
        bus_call(node->orders, CALL_INVENTORY, NULL, TIMEOUT_MS, on_inventory, node_hold(node));
    }
}
