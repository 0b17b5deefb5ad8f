#pragma once

#include "archive.h"
#include "common/blob/object.h"

/* Reads a stored object into the archive's files, as it arrives. What the archive points to is
 * borrowed until it is done. An absent object is ERR_SNAPSHOT_MISSING. */
void download_start(const struct blob_grant *grant, const struct archive *archive, done_fn done,
                    void *context);
