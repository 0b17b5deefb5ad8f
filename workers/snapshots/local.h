/* The snapshots that this worker holds.
 *
 * Each is a folder of the state directory's `snapshots`, named ID.UUID, with its own files, links
 * to its bases and a manifest. The manifest is written last: a folder without one is a draft. */
#pragma once

#include "bases.h"

enum {
    SNAPSHOT_FORMAT = 1,
};

enum part_file {
    PART_FILE_STATE,
    PART_FILE_OVERLAY,
    PART_FILE_DISK,
    PART_FILE_COUNT,
};

/* The names of a snapshot's own files, in the order in which they are stored. */
extern const char *const part_files[PART_FILE_COUNT];

/* Its folder and manifest never change, so any thread may read them while it is held. */
struct local {
    char *id;
    char *folder;
    struct snapshot_manifest *manifest; /* NULL if it cannot be read */
    size_t holds;
};

/* By id. */
extern struct map local_snapshots;

/* Finds what an earlier worker left, and removes its drafts. Blocks. */
bool local_load(struct error *err);

/* Whether a snapshot has taken the place of the VM whose folder has that name. */
bool local_has_ended_vm(const char *name);

/* Fails unless `id` is well formed, and there is room for one more. */
bool local_admit(const char *id, struct error *err);

/* A path for a draft, which the caller makes. For free(). */
char *local_new_folder(const char *id);

/* Removes a draft or a copy in the background. Takes `folder`. */
void local_discard(char *folder);

/* Syncs a draft to the disk, and writes its manifest, which it returns for free(). `ended_vm` may
 * be NULL. Blocks. */
struct snapshot_manifest *local_seal(const char *folder,
                                     const struct snapshot_description *description,
                                     const char *ended_vm, struct error *err);

/* Takes a sealed folder and its manifest, in place of any other copy. */
struct local *local_add(char *folder, struct snapshot_manifest *manifest);

/* Checks its files and its bases against their digests. Blocks. */
bool local_check(const struct local *local, struct error *err);

/* A copy that is dropped keeps its files until its last hold is released. These two take NULL. */
struct local *local_hold(struct local *local);
void local_release(struct local *local);

void local_drop(const char *id);
