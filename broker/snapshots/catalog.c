#include "catalog.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"
#include "store/store.h"
#include "upkeep.h"

/* One tenant's listed snapshots. */
struct shelf {
    struct map by_id;
    struct map by_name;
};

static struct map by_id;
static struct map shelves; /* by tenant */

static struct shelf *shelf_of(const char *tenant)
{
    return map_ensure(&shelves, tenant, sizeof(struct shelf));
}

static void shelve(struct snapshot *snapshot)
{
    const struct snapshot_record *record = snapshot->record;
    if (record->listed) {
        map_put(&shelf_of(record->tenant)->by_id, record->description.id, snapshot);
    }
    if (!text_is_empty(record->name)) {
        map_put(&shelf_of(record->tenant)->by_name, record->name, snapshot);
    }
}

static void edit(struct snapshot *snapshot, const struct snapshot_record *record)
{
    AUTO_FREE struct snapshot_record *old = snapshot->record;
    map_remove(&shelf_of(old->tenant)->by_id, old->description.id);
    map_remove(&shelf_of(old->tenant)->by_name, old->name);
    snapshot->record = MESSAGE_COPY(snapshot_record, record);
    shelve(snapshot);
    snapshot_save(snapshot);
}

static struct snapshot *add(const struct snapshot_record *record)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    snapshot->record = MESSAGE_COPY(snapshot_record, record);
    map_put(&by_id, record->description.id, snapshot);
    shelve(snapshot);
    return snapshot;
}

const struct map *catalog_all(void)
{
    return &by_id;
}

struct snapshot *snapshot_find(const char *id)
{
    struct snapshot *snapshot = map_get(&by_id, id);
    return snapshot == NULL || snapshot->record->discarded ? NULL : snapshot;
}

struct snapshot *snapshot_find_listed(const char *tenant, const char *reference, struct error *err)
{
    const struct shelf *shelf = shelf_of(tenant);
    struct snapshot *snapshot = map_get(&shelf->by_id, reference);
    if (snapshot == NULL) {
        snapshot = map_get(&shelf->by_name, reference);
    }
    if (snapshot == NULL) {
        error_set(err, ERR_NOT_FOUND, "there is no snapshot `%s`", reference);
    }
    return snapshot;
}

struct snapshot *snapshot_add(const struct snapshot_record *record)
{
    struct snapshot *snapshot = add(record);
    snapshot_save(snapshot);
    store_write_words("SADD", KEY_ALL_SNAPSHOTS, record->description.id, NULL);
    return snapshot;
}

void snapshot_save(const struct snapshot *snapshot)
{
    const struct snapshot_record *record = snapshot->record;
    store_put(snapshot_record_type(), record, 0, KEY_SNAPSHOT, record->description.id);
}

void snapshot_erase(struct snapshot *snapshot)
{
    const char *id = snapshot->record->description.id;
    store_erase_listed(KEY_ALL_SNAPSHOTS, KEY_SNAPSHOT, id);
    map_remove(&by_id, id);
    free(snapshot->record);
    free(snapshot);
}

bool catalog_check_room(const char *tenant, struct error *err)
{
    return map_count(&shelf_of(tenant)->by_id) < SNAPSHOTS_PER_TENANT_MAX ||
           error_set(err, ERR_QUOTA, "a tenant may keep %d snapshots", SNAPSHOTS_PER_TENANT_MAX);
}

static void set_listing(struct snapshot *snapshot, bool listed, const char *name)
{
    struct snapshot_record record = *snapshot->record;
    record.listed = listed;
    record.name = name;
    edit(snapshot, &record);
}

void snapshot_list_as(struct snapshot *snapshot, const char *name)
{
    struct snapshot *older = map_get(&shelf_of(snapshot->record->tenant)->by_name, name);
    if (older != NULL) {
        set_listing(older, true, NULL);
    }
    set_listing(snapshot, true, name);
}

void snapshot_set_network(struct snapshot *snapshot, const struct sandbox_network *network)
{
    struct snapshot_record record = *snapshot->record;
    record.network = *network;
    edit(snapshot, &record);
}

/* Past the limit, a copy is still used and collected; it just draws no sandbox to its host. */
void snapshot_set_holder(struct snapshot *snapshot, const char *node, bool holds_copy)
{
    struct snapshot_record record = *snapshot->record;
    const char *holders[SNAPSHOT_HOLDERS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < record.holders.count; i++) {
        if (!text_equal(record.holders.items[i], node)) {
            holders[count++] = record.holders.items[i];
        }
    }
    if (holds_copy && count < SNAPSHOT_HOLDERS_MAX) {
        holders[count++] = node;
    }
    if (count != record.holders.count) {
        record.holders = (struct texts){holders, count};
        edit(snapshot, &record);
    }
}

/* ---- For gateways ---- */

static bool matches(const struct snapshot_record *record, const struct snapshot_query *query)
{
    return (text_is_empty(query->reference) ||
            text_equal(query->reference, record->description.id) ||
            text_equal(query->reference, record->name)) &&
           (text_is_empty(query->sandbox_id) || text_equal(query->sandbox_id, record->sandbox_id));
}

static struct snapshot_record shown(const struct snapshot *snapshot)
{
    struct snapshot_record copy = *snapshot->record;
    copy.env = (struct variable_list){0};
    copy.network = (struct sandbox_network){0};
    return copy;
}

void catalog_serve_find(struct bus_exchange *exchange, const void *request)
{
    const struct snapshot_query *query = request;
    size_t limit = MIN(query->limit, SNAPSHOT_PAGE_MAX);
    AUTO_FREE struct snapshot_record *found = NEW_ARRAY(struct snapshot_record, limit);
    struct snapshot_page page = {.snapshots.items = found};
    /* Ids grow with time, so this is the newest first. */
    MAP_FOREACH_AFTER(const struct snapshot, snapshot, &shelf_of(query->tenant)->by_id,
                      MAP_DESCENDING, query->after_id) {
        if (!matches(snapshot->record, query)) {
            continue;
        }
        page.has_more = page.snapshots.count == limit;
        if (page.has_more) {
            break;
        }
        found[page.snapshots.count++] = shown(snapshot);
    }
    store_answer(exchange, snapshot_page_type(), &page);
}

void catalog_serve_delete(struct bus_exchange *exchange, const void *request)
{
    const struct snapshot_query *query = request;
    struct error err;
    struct snapshot *snapshot = snapshot_find_listed(query->tenant, query->reference, &err);
    if (snapshot == NULL) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    struct snapshot_record last = shown(snapshot);
    store_answer(exchange, snapshot_page_type(), &(struct snapshot_page){.snapshots = {&last, 1}});
    set_listing(snapshot, false, NULL);
    upkeep_soon();
}

/* ---- Taking over ---- */

static void load_snapshot(const void *stored)
{
    const struct snapshot_record *record = stored;
    if (map_get(&by_id, record->description.id) == NULL) {
        add(record);
    }
}

void catalog_load(task_fn done)
{
    store_scan(KEY_ALL_SNAPSHOTS, KEY_SNAPSHOT, snapshot_record_type(), load_snapshot, done);
}
