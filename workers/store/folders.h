/* Where a worker's files are. */
#pragma once

#include "common/core/error.h"

/* Absolute paths, each filled once. */
extern struct folders {
    char *state;
    char *vms; /* a folder for each VM */
    char *cache;
    char *boots;
    char *installation; /* what holds bin/ and lib/ */
} folders;

/* Makes the state directory, and locks it for the rest of the process's life. */
bool folders_open_state(struct error *err);

/* Also finds the installation, and makes the cache. */
bool folders_open(struct error *err);

/* Calls `visit` with each name in `folder` that has no leading dot, until it fails. An absent
 * folder is empty. Blocks. */
typedef bool (*entry_fn)(void *context, const char *name, struct error *err);
bool folder_visit(const char *folder, entry_fn visit, void *context, struct error *err);

/* Removes a tree in the background. Takes `path`. */
void folder_discard(char *path);

/* The same, but `release` first gives back what the tree's records name. If that fails, the tree
 * stays. Either is tried again for two hours, and after that by the next worker. */
typedef bool (*release_fn)(const char *path, struct error *err);
void folder_discard_after(char *path, release_fn release);
