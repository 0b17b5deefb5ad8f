/* Visits what lies below a folder: depth first, sorted by name, following no link but the folder's
 * own path. It holds no descriptor between calls, so it can wait for any time. These block. */
#pragma once

#include "common/core/message.h"

struct walk;

/* Its text lasts until the next call. */
struct walk_item {
    const char *path; /* NULL at the end */
    const char *name; /* relative to the folder */
    bool is_folder;
};

/* `depth` 0 is any depth, and no globs is everything. `globs` is borrowed while the walk lives. */
struct walk *walk_open(const char *folder, uint64_t depth, struct texts globs, struct error *err);

/* A folder is read only at the call after the one that gave it. One that has gone is passed over.
 */
bool walk_next(struct walk *walk, struct walk_item *item, struct error *err);

/* Stays out of the folder that the last call gave. */
void walk_skip(struct walk *walk);

/* Takes NULL. */
void walk_close(struct walk *walk);
