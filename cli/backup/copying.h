/* Copying files, with their digests. Root may be reading folders that daemons can write, so no
 * link is followed. These block. */
#pragma once

#include "common/host/digest.h"

/* Opens a regular file within `root`, by a path that has no link and no `..`. */
int open_beneath(int root, const char *path, struct error *err);

/* Copies all of `source` to a new file. Its holes, and its blocks of zeros, take no room. */
bool copy_file(int source, const char *destination, unsigned mode, struct digest *digest,
               struct error *err);

/* Makes a folder's file system durable. */
bool sync_folder(const char *path, struct error *err);
