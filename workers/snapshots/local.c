#include "local.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/id.h"
#include "digests.h"
#include "lanes.h"
#include "store/folders.h"
#include "store/record.h"
#include "store/sparse.h"

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

enum {
    SWEEP_INTERVAL_MS = 300000,
};

const char *const part_files[PART_FILE_COUNT] = {
    [PART_FILE_STATE] = "state",
    [PART_FILE_OVERLAY] = VMM_OVERLAY_FILE,
    [PART_FILE_DISK] = "disk",
};

static const char manifest_name[] = "manifest";

struct map local_snapshots;
static char *all_folder;
static struct timer *sweep_timer;

/* ---- The table ---- */

struct local *local_hold(struct local *local)
{
    if (local != NULL) {
        local->holds++;
    }
    return local;
}

void local_release(struct local *local)
{
    if (local != NULL && --local->holds == 0) {
        local_discard(local->folder);
        free(local->manifest);
        free(local->id);
        free(local);
    }
}

void local_drop(const char *id)
{
    local_release(map_remove(&local_snapshots, id));
}

struct local *local_add(char *folder, struct snapshot_manifest *manifest)
{
    const char *name = strrchr(folder, '/') + 1;
    struct local *local = NEW(struct local);
    local->id = text_of_bytes(BYTES_OF(name, strcspn(name, ".")));
    local->folder = folder;
    local->manifest = manifest;
    local_drop(local->id);
    map_put(&local_snapshots, local->id, local_hold(local));
    return local;
}

bool local_has_ended_vm(const char *name)
{
    MAP_FOREACH(struct local, local, &local_snapshots) {
        if (local->manifest != NULL && text_equal(local->manifest->ended_vm, name)) {
            return true;
        }
    }
    return false;
}

bool local_admit(const char *id, struct error *err)
{
    if (text_is_empty(id) || id[strspn(id, ID_CHARACTERS)] != '\0') {
        return error_invalid(err, "snapshot_id", "`%s` is not a snapshot's id", id);
    }
    return map_get(&local_snapshots, id) != NULL ||
           map_count(&local_snapshots) < SNAPSHOTS_PER_NODE_MAX ||
           error_set(err, ERR_NO_CAPACITY, "this host already holds %d snapshots",
                     SNAPSHOTS_PER_NODE_MAX);
}

/* ---- Folders ---- */

char *local_new_folder(const char *id)
{
    return text_format("%s/%s%s", all_folder, id, id_new(".").text);
}

/* The manifest goes first, so that a later worker takes what is left for a draft. */
static bool remove_manifest(const char *folder, struct error *err)
{
    AUTO_FREE char *manifest = text_format("%s/%s", folder, manifest_name);
    return folder_remove(manifest, err);
}

static bool remove_folder(void *context, struct error *err)
{
    return remove_manifest(context, err) && folder_remove(context, err);
}

static void on_removed(void *context, const struct error *err)
{
    if (err == NULL) {
        free(context);
        return;
    }
    log_warn("cannot remove a snapshot: %s", err->message);
    folder_discard_after(context, remove_manifest); /* which keeps trying */
}

void local_discard(char *folder)
{
    lane_run(LANE_REMOVAL, remove_folder, on_removed, folder);
}

static bool publish(const char *folder, const struct snapshot_manifest *manifest, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, manifest_name);
    if (record_write(folder, manifest_name, snapshot_manifest_type(), manifest, err) &&
        sparse_sync(path, err) && sparse_sync(folder, err) && sparse_sync(all_folder, err)) {
        return true;
    }
    /* The sandbox will run on, so no later worker may take this for a snapshot. */
    unlink(path);
    return false;
}

struct snapshot_manifest *local_seal(const char *folder,
                                     const struct snapshot_description *description,
                                     const char *ended_vm, struct error *err)
{
    struct digest digests[PART_FILE_COUNT];
    struct boot_file files[PART_FILE_COUNT];
    for (size_t i = 0; i < PART_FILE_COUNT; i++) {
        files[i] = (struct boot_file){part_files[i], digests[i].hex};
        AUTO_FREE char *path = text_format("%s/%s", folder, part_files[i]);
        if (!digests_renew(path, &digests[i], err) || !sparse_sync(path, err)) {
            return NULL;
        }
    }
    struct snapshot_manifest manifest = {
        .description = *description,
        .files = {files, PART_FILE_COUNT},
        .ended_vm = ended_vm,
    };
    return publish(folder, &manifest, err) ? MESSAGE_COPY(snapshot_manifest, &manifest) : NULL;
}

static bool check_file(const struct local *local, const char *name, const char *digest,
                       struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", local->folder, name);
    return digests_check(path, digest, err);
}

bool local_check(const struct local *local, struct error *err)
{
    const struct snapshot_manifest *manifest = local->manifest;
    if (manifest == NULL || manifest->files.count != PART_FILE_COUNT ||
        manifest->description.bases.count != BASE_COUNT) {
        return error_set(err, ERR_SNAPSHOT_DAMAGED, "%s has no readable manifest", local->folder);
    }
    bool sound = true;
    for (size_t i = 0; sound && i < PART_FILE_COUNT; i++) {
        sound = check_file(local, part_files[i], manifest->files.items[i].digest, err);
    }
    for (size_t i = 0; sound && i < BASE_COUNT; i++) {
        sound = check_file(local, vmm_file_name(base_files[i]),
                           manifest->description.bases.items[i].digest, err);
    }
    return sound;
}

/* ---- Bases that nothing pins ---- */

static bool sweep(void *context, struct error *err)
{
    return bases_sweep(context, err);
}

static void on_swept(void *context, const struct error *err)
{
    AUTO_FREE struct map *pinned = context;
    map_clear(pinned);
    if (err != NULL) {
        log_warn("cannot remove unused bases of snapshots: %s", err->message);
    }
    timer_start(sweep_timer, SWEEP_INTERVAL_MS);
}

static void begin_sweep(void *context)
{
    struct map *pinned = NEW(struct map);
    MAP_FOREACH(struct local, local, &local_snapshots) {
        const struct snapshot_manifest *manifest = local->manifest;
        for (size_t i = 0; manifest != NULL && i < manifest->description.bases.count; i++) {
            map_put(pinned, manifest->description.bases.items[i].digest, pinned);
        }
    }
    lane_run(LANE_BACKGROUND, sweep, on_swept, pinned);
}

/* ---- Loading ---- */

/* Two folders have one id if a worker died as it replaced a copy. The later one counts. */
static bool is_superseded(const char *folder, const char *name)
{
    AUTO_FREE char *id = text_of_bytes(BYTES_OF(name, strcspn(name, ".")));
    const struct local *other = map_get(&local_snapshots, id);
    return other != NULL && strcmp(other->folder, folder) > 0;
}

static bool load_one(void *context, const char *name, struct error *err)
{
    AUTO_FREE char *folder = text_format("%s/%s", all_folder, name);
    AUTO_FREE struct snapshot_manifest *manifest =
        record_read(folder, manifest_name, snapshot_manifest_type(), err);
    if ((manifest == NULL && err->code == ERR_NO_PATH) || is_superseded(folder, name)) {
        return folder_remove(folder, err);
    }
    if (manifest == NULL) {
        log_warn("a snapshot cannot be used: %s", err->message);
    }
    AUTO_FREE char *merged = text_format("%s/" VMM_OVERLAY_FILE VMM_MERGED_SUFFIX, folder);
    local_add(TAKE(folder), TAKE(manifest));
    return folder_remove(merged, err);
}

bool local_load(struct error *err)
{
    all_folder = text_format("%s/snapshots", folders.state);
    sweep_timer = timer_new(begin_sweep, NULL);
    timer_start(sweep_timer, SWEEP_INTERVAL_MS);
    return folder_make(all_folder, 0700, err) && sparse_sync(folders.state, err) &&
           folder_visit(all_folder, load_one, NULL, err);
}
