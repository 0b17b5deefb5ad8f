#include "drain.h"

#include "catalog.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/text.h"
#include "driver.h"
#include "operations.h"
#include "upkeep.h"

enum {
    TICK_MS = 250,
    SUSPENDS_PER_NODE_MAX = 4,
};

static bool has_other_host(const struct node *node, const struct sandbox_record *sandbox)
{
    struct snapshot_record future = {
        .description = {.id = "", .compatibility = node->record->info.compatibility},
        .durable = true,
    };
    struct error err;
    return upkeep_has_store() && nodes_choose_for(&sandbox->spec, &future, &err) != NULL;
}

static bool is_movable(const struct node *node, const struct sandbox *sandbox)
{
    return TAILQ_EMPTY(&sandbox->operations) && clock_unix_ms() >= sandbox->undisturbed_until &&
           (node->evacuating || node->leaving || has_other_host(node, sandbox->record));
}

static void empty_node(const struct node *node)
{
    size_t under_way = 0;
    MAP_FOREACH(const struct sandbox, sandbox, &node->sandboxes) {
        under_way += sandbox->record->state == STATE_SUSPENDING;
    }
    MAP_FOREACH(struct sandbox, sandbox, &node->sandboxes) {
        bool is_jobs = !text_is_empty(sandbox->record->spec.job_id);
        if (is_jobs && node->evacuating) {
            driver_abandon(sandbox);
        } else if (!is_jobs && under_way < SUSPENDS_PER_NODE_MAX && is_movable(node, sandbox)) {
            under_way++;
            operation_queue(sandbox, &(struct operation_record){
                                         .action = ACTION_SUSPEND,
                                         .displaces = sandbox->record->state == STATE_RUNNING,
                                     });
            driver_advance(sandbox);
        }
    }
}

static bool awaits_upload_from(const struct node *node, const struct snapshot_record *snapshot)
{
    if (snapshot->durable || snapshot->discarded) {
        return false;
    }
    for (size_t i = 0; i < snapshot->holders.count; i++) {
        if (text_equal(snapshot->holders.items[i], node->record->info.name)) {
            return true;
        }
    }
    return false;
}

bool drain_is_done(const struct node *node)
{
    if (!node->reconciled || map_count(&node->sandboxes) > 0) {
        return false;
    }
    struct error no_store;
    if (!blob_store_check(&no_store)) {
        return true;
    }
    MAP_FOREACH(const struct snapshot, snapshot, catalog_all()) {
        if (awaits_upload_from(node, snapshot->record)) {
            return false;
        }
    }
    return true;
}

static void on_tick(void *context)
{
    for (size_t i = 0; i < node_count(); i++) {
        const struct node *node = node_at(i);
        if (node->connected && (node->record->draining || node->evacuating || node->leaving)) {
            empty_node(node);
        }
    }
}

void drain_start(void)
{
    timer_repeat(timer_new(on_tick, NULL), TICK_MS);
}
