#include "bases.h"

#include "catalog.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "schemas/redis_keys.h"
#include "store/removal.h"
#include "store/store.h"

struct base {
    struct base_record *record;
    bool is_named;
    bool is_busy;
};

static struct map by_object;

static void add(const void *stored)
{
    const struct base_record *record = stored;
    if (map_get(&by_object, record->object) == NULL) {
        struct base *base = NEW(struct base);
        base->record = MESSAGE_COPY(base_record, record);
        map_put(&by_object, record->object, base);
    }
}

static void save(const struct base_record *record)
{
    store_put_listed(KEY_ALL_BASES, KEY_BASE, record->object, base_record_type(), record);
}

void bases_load(task_fn done)
{
    store_scan(KEY_ALL_BASES, KEY_BASE, base_record_type(), add, done);
}

bool base_is_stored(const char *object)
{
    const struct base *base = map_get(&by_object, object);
    return base != NULL && base->record->stored;
}

bool base_is_busy(const char *object)
{
    const struct base *base = map_get(&by_object, object);
    return base != NULL && base->is_busy;
}

void base_begin_upload(const char *object)
{
    add(&(struct base_record){.object = object});
    struct base *base = map_get(&by_object, object);
    base->is_busy = true;
    save(base->record);
}

void base_end_upload(const char *object, bool is_stored)
{
    struct base *base = map_get(&by_object, object);
    base->is_busy = false;
    base->record->stored = is_stored;
    base->record->unused_at = 0;
    save(base->record);
}

static void on_removed(void *context, const struct error *err)
{
    struct base *base = context;
    const char *object = base->record->object;
    base->is_busy = false;
    if (err != NULL) {
        log_warn("cannot remove an image from the blob store: %s", err->message);
        base->record->unused_at = clock_unix_ms();
        return;
    }
    store_erase_listed(KEY_ALL_BASES, KEY_BASE, object);
    map_remove(&by_object, object);
    free(base->record);
    free(base);
}

static void remove_object(void *context)
{
    struct base *base = context;
    AUTO_FREE char *key = text_format(BASE_BLOB, base->record->object);
    removal_of_object(key, on_removed, base);
}

static void mark_named(void)
{
    MAP_FOREACH(struct base, base, &by_object) {
        base->is_named = false;
    }
    MAP_FOREACH(const struct snapshot, snapshot, catalog_all()) {
        const struct snapshot_base_list *named = &snapshot->record->description.bases;
        for (size_t i = 0; i < named->count; i++) {
            struct base *base = map_get(&by_object, named->items[i].object);
            if (base != NULL) {
                base->is_named = true;
            }
        }
    }
}

bool bases_collect(void)
{
    mark_named();
    uint64_t now = clock_unix_ms();
    bool any_unused = false;
    MAP_FOREACH(struct base, base, &by_object) {
        struct base_record *record = base->record;
        if (base->is_busy) {
            continue;
        }
        any_unused |= !base->is_named;
        if (base->is_named != (record->unused_at == 0)) {
            record->unused_at = base->is_named ? 0 : now;
            save(record);
        } else if (!base->is_named && now >= record->unused_at + settings.base_retention_ms) {
            /* Saved first, so that no later broker counts on an object that may be gone. */
            record->stored = false;
            base->is_busy = true;
            save(record);
            store_when_saved(remove_object, base);
        }
    }
    return any_unused;
}
