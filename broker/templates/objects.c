#include "objects.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "schemas/redis_keys.h"
#include "store/removal.h"
#include "store/store.h"

enum {
    COUNTED_SIZE_MIN = 64 * KIB,
};

struct usage {
    uint64_t bytes;
    uint64_t objects;
};

static struct map by_key;
static struct map usages; /* by tenant */
static TAILQ_HEAD(, object) doomed = TAILQ_HEAD_INITIALIZER(doomed);
static struct object *going;

const struct map *objects_all(void)
{
    return &by_key;
}

bool object_name_is_valid(const char *name)
{
    static const char *const kinds[] = {"layers/", "stock/", "steps/", "uploads/"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (digest_is_valid(text_after(name, kinds[i]))) {
            return true;
        }
    }
    return false;
}

static bool is_shared(const char *name)
{
    return text_after(name, "stock/") != NULL;
}

char *object_key(const char *tenant, const char *name)
{
    struct digest owner = digest_sha256(bytes_of_text(tenant));
    return text_format(BLOB_TEMPLATE_OBJECT, is_shared(name) ? "shared" : owner.hex, name);
}

struct object *object_find(const char *tenant, const char *name)
{
    AUTO_FREE char *key = object_key(tenant, name);
    return map_get(&by_key, key);
}

bool object_is_going(const char *tenant, const char *name)
{
    return going != NULL && going == object_find(tenant, name);
}

static struct usage *usage_of(const char *tenant)
{
    return map_ensure(&usages, tenant, sizeof(struct usage));
}

bool objects_are_crowded(const char *tenant)
{
    const struct usage *usage = usage_of(tenant);
    return usage->bytes / MIB > settings.template_storage_mib * CROWDED_PERCENT / 100 ||
           usage->objects > OBJECTS_PER_TENANT_MAX * CROWDED_PERCENT / 100;
}

static uint64_t counted(uint64_t size)
{
    return MAX(size, COUNTED_SIZE_MIN);
}

static void uncount(const struct object_record *record)
{
    struct usage *usage = usage_of(record->tenant);
    usage->bytes -= counted(record->size);
    usage->objects--;
}

static void save(const struct object *object)
{
    store_put_listed(KEY_ALL_OBJECTS, KEY_OBJECT, object->key, object_record_type(),
                     object->record);
}

/* Adds the object, or replaces its record. */
static void remember(const void *stored)
{
    const struct object_record *record = stored;
    struct object *object = object_find(record->tenant, record->name);
    if (object == NULL) {
        object = NEW(struct object);
        object->key = object_key(record->tenant, record->name);
        map_put(&by_key, object->key, object);
    } else {
        uncount(object->record);
        free(object->record);
    }
    object->record = MESSAGE_COPY(object_record, record);
    usage_of(record->tenant)->bytes += counted(record->size);
    usage_of(record->tenant)->objects++;
}

void object_touch(struct object *object)
{
    if (object->is_doomed && object != going) {
        object->is_doomed = false;
        TAILQ_REMOVE(&doomed, object, link);
    }
    object->record->used_at = clock_unix_ms();
    save(object);
}

bool object_reserve(const char *tenant, const char *name, uint64_t size, struct error *err)
{
    const struct object *old = object_find(tenant, name);
    const char *owner = is_shared(name) ? "" : tenant;
    uint64_t others = usage_of(owner)->bytes - (old == NULL ? 0 : counted(old->record->size));
    uint64_t limit = settings.template_storage_mib * MIB;
    size = MAX(size, old == NULL ? 0 : old->record->size); /* the write may fail */
    if (!is_shared(name) && (size > limit || others + counted(size) > limit)) {
        return error_set(err, ERR_QUOTA,
                         "the tenant's templates may fill %" PRIu64 " MiB: %" PRIu64
                         " are in use, and this needs %" PRIu64
                         ". Delete some, and run `warren template prune`",
                         settings.template_storage_mib, others / MIB, howmany(size, MIB));
    }
    if (old == NULL && usage_of(owner)->objects >= OBJECTS_PER_TENANT_MAX) {
        return error_set(
            err, ERR_QUOTA,
            "a tenant may store %d uploads, layers and cached steps: run `warren template prune`",
            OBJECTS_PER_TENANT_MAX);
    }
    /* An object is replaced whole or not at all, so an upload that was there still is. */
    remember(&(struct object_record){owner, name, size,
                                     .uploaded = old != NULL && old->record->uploaded});
    object_touch(object_find(tenant, name));
    return true;
}

struct object *object_use_upload(const char *tenant, const char *hex, struct error *err)
{
    AUTO_FREE char *name = text_format(UPLOAD_OBJECT, hex);
    struct object *object = object_find(tenant, name);
    if (object == NULL || !object->record->uploaded) {
        error_set(err, ERR_NOT_FOUND, "there is no upload %s", hex);
        return NULL;
    }
    object_touch(object);
    return object;
}

/* ---- Removing, one at a time ---- */

static void remove_next(void);

static void on_removed(void *context, const struct error *err)
{
    struct object *object = TAKE(going);
    object->is_doomed = false;
    if (err != NULL) {
        log_warn("cannot remove %s from the blob store: %s", object->key, err->message);
    } else {
        store_erase_listed(KEY_ALL_OBJECTS, KEY_OBJECT, object->key);
        uncount(object->record);
        map_remove(&by_key, object->key);
        free(object->record);
        free(object->key);
        free(object);
    }
    remove_next();
}

static void remove_going(void *context)
{
    removal_of_object(going->key, on_removed, NULL);
}

static void remove_next(void)
{
    if (going != NULL || TAILQ_EMPTY(&doomed)) {
        return;
    }
    going = TAILQ_FIRST(&doomed);
    TAILQ_REMOVE(&doomed, going, link);
    /* Saved first, so that no later broker counts on an upload that may be gone. */
    going->record->uploaded = false;
    save(going);
    store_when_saved(remove_going, NULL);
}

void object_doom(struct object *object)
{
    object->is_doomed = true;
    TAILQ_INSERT_TAIL(&doomed, object, link);
    remove_next();
}

void objects_load(task_fn done)
{
    store_scan(KEY_ALL_OBJECTS, KEY_OBJECT, object_record_type(), remember, done);
}
