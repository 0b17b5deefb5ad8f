/* The images in the blob store that snapshots are laid over. They are large and shared, so each is
 * kept for `base_retention` after its last snapshot: the next suspend probably needs it again. */
#pragma once

#include "common/core/loop.h"

/* In the blob store, by snapshot_base's object. */
#define BASE_BLOB "bases/%s"

void bases_load(task_fn done);

bool base_is_stored(const char *object);

/* It is being written or removed, so an upload has to wait. An object that was written twice would
 * look damaged to a host that was reading it. */
bool base_is_busy(const char *object);

/* These two go around the upload of one that is not stored. */
void base_begin_upload(const char *object);
void base_end_upload(const char *object, bool is_stored);

/* Removes those that no snapshot has named for long enough. Returns whether any is still to go. */
bool bases_collect(void);
