#include "obtain.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "download.h"
#include "lanes.h"
#include "objects.h"

struct caller {
    TAILQ_ENTRY(caller) link;
    obtain_fn done;
    void *context;
};

struct search {
    TAILQ_HEAD(, caller) callers;
    /* The first caller's. */
    const struct snapshot_description *description;
    const struct snapshot_access *access;
    struct local *local; /* held */

    /* While it fetches. */
    char *folder;
    bool present[OBJECT_COUNT];
    size_t object;
    struct snapshot_manifest *manifest;
};

/* By snapshot id. */
static struct map searches;

static void finish(struct search *search, const struct error *err)
{
    map_remove(&searches, search->description->id);
    struct caller *caller = NULL;
    TAILQ_FOREACH_SAFE(caller, &search->callers, link, next) {
        caller->done(caller->context, err == NULL ? search->local : NULL, err);
        free(caller);
    }
    if (search->folder != NULL) {
        local_discard(search->folder);
    }
    local_release(search->local);
    free(search);
}

/* ---- Fetching ---- */

static bool seal(void *context, struct error *err)
{
    struct search *search = context;
    for (size_t i = 0; i < BASE_COUNT; i++) {
        const struct snapshot_base *base = &search->description->bases.items[i];
        AUTO_FREE char *path = text_format("%s/%s", search->folder, base->role);
        if (!base_admit(path, base->digest, err)) {
            return false;
        }
    }
    search->manifest = local_seal(search->folder, search->description, NULL, err);
    return search->manifest != NULL;
}

static void on_sealed(void *context, const struct error *err)
{
    struct search *search = context;
    if (err == NULL) {
        local_release(search->local);
        search->local = local_hold(local_add(TAKE(search->folder), search->manifest));
    }
    finish(search, err);
}

/* From the last object down: the snapshot's own is the smallest, and the likeliest to be absent. */
static void fetch_next(void *context, const struct error *err)
{
    struct search *search = context;
    if (err != NULL) {
        finish(search, err);
        return;
    }
    while (search->object > 0 && search->present[search->object - 1]) {
        search->object--;
    }
    if (search->object == 0) {
        lane_run(LANE_FOREGROUND, seal, on_sealed, search);
        return;
    }
    size_t object = --search->object;
    const struct blob_grant *grant = object_grant(search->description, search->access, object);
    struct archive archive =
        object_archive(search->description, search->access, object, search->folder);
    if (grant == NULL) {
        struct error why;
        error_set(&why, ERR_SNAPSHOT_MISSING, "this host lacks its %s, which is not stored either",
                  archive.files.items[0]);
        finish(search, &why);
        return;
    }
    download_start(grant, &archive, fetch_next, search);
}

static bool pin_known_bases(void *context, struct error *err)
{
    struct search *search = context;
    const struct snapshot_description *description = search->description;
    if (!objects_check_key(search->access, err) || !folder_make(search->folder, 0700, err)) {
        return false;
    }
    for (size_t i = 0; i < BASE_COUNT; i++) {
        const struct snapshot_base *base = &description->bases.items[i];
        AUTO_FREE char *pin = text_format("%s/%s", search->folder, base->role);
        search->present[i] = base_pin_known(base, description->shape.template_digest, pin);
    }
    return true;
}

/* ---- The local copy ---- */

static bool check(void *context, struct error *err)
{
    const struct search *search = context;
    if (search->local == NULL) {
        return error_set(err, ERR_SNAPSHOT_MISSING, "it is neither on this host nor stored");
    }
    return local_check(search->local, err);
}

static void on_checked(void *context, const struct error *err)
{
    struct search *search = context;
    if (err == NULL || object_grant(search->description, search->access, OBJECT_OWN) == NULL) {
        finish(search, err);
        return;
    }
    if (search->local != NULL) {
        log_warn("snapshot %s will be fetched again: %s", search->local->id, err->message);
    }
    search->folder = local_new_folder(search->description->id);
    search->object = OBJECT_COUNT;
    lane_run(LANE_FOREGROUND, pin_known_bases, fetch_next, search);
}

void obtain_snapshot(const struct snapshot_description *description,
                     const struct snapshot_access *access, obtain_fn done, void *context)
{
    struct search *search = map_get(&searches, description->id);
    if (search == NULL) {
        search = NEW(struct search);
        TAILQ_INIT(&search->callers);
        search->description = description;
        search->access = access;
        search->local = local_hold(map_get(&local_snapshots, description->id));
        map_put(&searches, description->id, search);
        lane_run(LANE_FOREGROUND, check, on_checked, search);
    }
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.done = done, .context = context};
    TAILQ_INSERT_TAIL(&search->callers, caller, link);
}
