/* This worker's bounded cache of templates' files. A layer has its digest's digits for a name, and
 * a joined disk has a suffix after some digits. A build chooses its layers' bytes, so without the
 * suffix it could give one the name of another tenant's disk. No file ever changes.
 *
 * These may run on any thread, and all but shelf_release block. */
#pragma once

#include "common/core/map.h"
#include "common/host/digest.h"

#define SHELF_JOINED_SUFFIX ".joined"

/* Makes the folder, and removes the drafts of an earlier worker. */
bool shelf_setup(struct error *err);

/* For free(). */
char *shelf_path(const char *name);

/* The names that one user keeps from being evicted. Starts zeroed. */
struct holds {
    struct map names;
};

/* Hold a name before looking for its file, or making it. */
void shelf_hold(struct holds *holds, const char *name);
void shelf_release(struct holds *holds);

/* Whether the file is there, and passes `check`, which runs once for as long as the file keeps its
 * size and time. One that fails is removed. */
typedef bool (*shelf_check_fn)(const void *context, int fd);
/* ERR_NO_PATH says that it has to be made. */
bool shelf_has(const char *name, shelf_check_fn check, const void *context, struct error *err);

/* A file in the making. */
struct shelf_draft {
    char *path;
    int fd;
    uint64_t room; /* that has been made for it */
};

#define AUTO_SHELF_DRAFT __attribute__((cleanup(shelf_draft_close))) struct shelf_draft
#define NO_SHELF_DRAFT ((struct shelf_draft){.fd = -1})

bool shelf_draft_open(struct shelf_draft *draft, struct error *err);

/* Evicts the least recently used files to make room. Fails with ERR_NO_CAPACITY if `size` more
 * would take the disk below its floor. */
bool shelf_draft_extend(struct shelf_draft *draft, uint64_t size, struct error *err);

/* The file then counts as checked. */
bool shelf_draft_commit(struct shelf_draft *draft, const char *name, struct error *err);
void shelf_draft_close(struct shelf_draft *draft);
