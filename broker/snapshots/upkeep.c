/* Mark and sweep. A snapshot is needed while it is listed, or a sandbox or an unfinished operation
 * names it. One that is not needed is saved as discarded, then its copies go, and its record last,
 * so a broker that takes over finds whatever was left half done.
 *
 * While Redis may have lost records, "nothing refers to it" proves nothing, and nothing is removed.
 */
#include "upkeep.h"

#include "bases.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "operations.h"
#include "rules/lifecycle.h"
#include "store/removal.h"
#include "store/store.h"
#include "upload.h"

enum {
    TICK_MS = 250,
    RETRY_MS = 5000,
    CALL_TIMEOUT_MS = 30 * 1000,
    GRANT_LIFE_MS = BLOB_GRANT_HOURS * 60 * 60 * 1000,
};

/* On the steady clock; UINT64_MAX while there is nothing to do. */
static uint64_t sweep_at;

void upkeep_soon(void)
{
    sweep_at = 0;
}

bool upkeep_has_store(void)
{
    return blob_store_is_claimed();
}

bool upkeep_may_collect(void)
{
    for (size_t i = 0; i < node_count(); i++) {
        const struct node_record *node = node_at(i)->record;
        if (node->holds_strays || node->holds_stray_snapshots) {
            return false;
        }
    }
    struct error no_store;
    return blob_store_is_claimed() || !blob_store_check(&no_store);
}

/* ---- Local copies ---- */

static void ignore_answer(void *context, const void *reply, const struct error *err)
{
}

/* Returns whether it could ask. If this is lost, the next listing finds the copy. */
static bool drop_copy(const struct node *node, const char *id, reply_fn done, void *context)
{
    if (node == NULL || !node->connected) {
        return false;
    }
    bus_call(node->orders, CALL_DROP_SNAPSHOT, &(struct drop_order){id}, CALL_TIMEOUT_MS, done,
             context);
    return true;
}

static bool is_being_taken(const struct node *node, const char *id)
{
    MAP_FOREACH(const struct sandbox, sandbox, &node->sandboxes) {
        const struct operation *operation = TAILQ_FIRST(&sandbox->operations);
        if (operation != NULL && text_equal(operation->record->snapshot_id, id)) {
            return true;
        }
    }
    return false;
}

static void on_copies(void *context, const void *reply, const struct error *err)
{
    AUTO_NODE node = context;
    node->listing_copies = false;
    if (err != NULL || node->orders == NULL) {
        return;
    }
    const struct texts *ids = &((const struct local_snapshots *)reply)->ids;
    bool is_collecting = upkeep_may_collect();
    size_t unknown = 0;
    for (size_t i = 0; i < ids->count; i++) {
        if (map_get(catalog_all(), ids->items[i]) == NULL && !is_being_taken(node, ids->items[i])) {
            unknown++;
            if (is_collecting) {
                drop_copy(node, ids->items[i], ignore_answer, NULL);
            }
        }
    }
    if (node->record->holds_stray_snapshots && unknown == 0) {
        node->record->holds_stray_snapshots = false;
        node_save(node);
    } else if (node->record->holds_stray_snapshots) {
        log_warn("%s has %zu snapshots that Redis does not list. No snapshot is collected until "
                 "`warren node end-strays`",
                 node->record->info.name, unknown);
    }
}

/* Once for each inventory of the node's sandboxes. */
static void list_copies(struct node *node)
{
    if (node->connected && node->reconciled && !node->listing_copies &&
        node->copies_round != node->round) {
        node->listing_copies = true;
        node->copies_round = node->round;
        bus_call(node->orders, CALL_LIST_SNAPSHOTS, NULL, CALL_TIMEOUT_MS, on_copies,
                 node_hold(node));
    }
}

/* ---- Discarding ---- */

static void on_removed(void *context, const struct error *err)
{
    struct snapshot *snapshot = context;
    if (err == NULL) {
        snapshot_erase(snapshot);
    } else {
        log_warn("cannot remove %s: %s", snapshot->record->description.id, err->message);
        snapshot->is_busy = false;
        snapshot->retry_at = clock_steady_ms() + RETRY_MS;
    }
    upkeep_soon();
}

static void remove_object(struct snapshot *snapshot)
{
    if (snapshot->record->upload_begun) {
        AUTO_FREE char *key = text_format(SNAPSHOT_BLOB, snapshot->record->description.id);
        removal_of_object(key, on_removed, snapshot);
    } else {
        on_removed(snapshot, NULL);
    }
}

/* An upload outlives a call that timed out, and the broker that ordered it, but not its grants. */
static bool may_be_uploading(const struct snapshot *snapshot)
{
    return snapshot->record->upload_begun && !snapshot->record->durable &&
           clock_steady_ms() < snapshot->discarded_at + GRANT_LIFE_MS;
}

static void on_copy_dropped(void *context, const void *reply, const struct error *err)
{
    struct snapshot *snapshot = context;
    snapshot->has_unsure_holder |= err != NULL;
    if (--snapshot->drops_awaited > 0) {
        return;
    }
    if (snapshot->has_unsure_holder) {
        snapshot->is_busy = false;
        snapshot->retry_at = clock_steady_ms() + RETRY_MS;
    } else {
        remove_object(snapshot);
    }
}

/* An object that is still being written would come back after its removal. So that waits until each
 * holder has answered that it is done with the snapshot. */
static void remove_copies(void *context)
{
    struct snapshot *snapshot = context;
    const struct snapshot_record *record = snapshot->record;
    snapshot->drops_awaited = 1;
    snapshot->has_unsure_holder = false;
    for (size_t i = 0; i < record->holders.count; i++) {
        const struct node *node = node_find(record->holders.items[i]);
        if (node == NULL || !may_be_uploading(snapshot)) {
            drop_copy(node, record->description.id, ignore_answer, NULL);
        } else if (drop_copy(node, record->description.id, on_copy_dropped, snapshot)) {
            snapshot->drops_awaited++;
        } else {
            snapshot->has_unsure_holder = true;
        }
    }
    on_copy_dropped(snapshot, NULL, NULL);
}

static void discard(struct snapshot *snapshot)
{
    if (snapshot->discarded_at == 0) {
        snapshot->discarded_at = clock_steady_ms();
        snapshot->record->discarded = true;
        snapshot_save(snapshot);
    } else if (clock_steady_ms() < snapshot->retry_at) {
        return;
    }
    snapshot->is_busy = true;
    store_when_saved(remove_copies, snapshot);
}

/* ---- The sweep ---- */

static void mark(const char *id, bool is_wanted_in_store)
{
    struct snapshot *snapshot = text_is_empty(id) ? NULL : snapshot_find(id);
    if (snapshot != NULL) {
        snapshot->is_needed = true;
        snapshot->is_wanted_in_store |= is_wanted_in_store;
    }
}

/* A fork's snapshot is over in a moment, so it is not worth an upload. */
static void mark_all(void)
{
    MAP_FOREACH(struct snapshot, snapshot, catalog_all()) {
        snapshot->is_needed = snapshot->record->listed;
        snapshot->is_wanted_in_store = snapshot->record->listed;
    }
    MAP_FOREACH(const struct sandbox, sandbox, sandboxes_all()) {
        const struct sandbox_record *record = sandbox->record;
        const struct operation *operation = TAILQ_FIRST(&sandbox->operations);
        mark(record->snapshot_id, lifecycle_is_stored(record->state));
        mark(record->checkpoint_id, true);
        if (operation != NULL) {
            mark(operation->record->snapshot_id, operation->record->action == ACTION_ROLLBACK);
        }
    }
}

/* Returns whether anything is left for a later sweep. */
static bool sweep(void)
{
    bool is_collecting = upkeep_may_collect();
    bool has_more = !is_collecting;
    mark_all();
    MAP_FOREACH(struct snapshot, snapshot, catalog_all()) {
        if (snapshot->is_busy) {
            has_more |= snapshot->record->discarded;
            continue;
        }
        if (!snapshot->is_needed && is_collecting) {
            discard(snapshot);
            has_more = true;
        } else if (snapshot->is_wanted_in_store && !snapshot->record->durable &&
                   upkeep_has_store()) {
            upload_try(snapshot);
            has_more = true;
        }
    }
    return (is_collecting && upkeep_has_store() && bases_collect()) || has_more;
}

static void on_tick(void *context)
{
    uint64_t now = clock_steady_ms();
    for (size_t i = 0; i < node_count(); i++) {
        list_copies(node_at(i));
    }
    if (now >= sweep_at) {
        sweep_at = sweep() ? now + RETRY_MS : UINT64_MAX;
    }
}

void upkeep_start(void)
{
    timer_repeat(timer_new(on_tick, NULL), TICK_MS);
}
