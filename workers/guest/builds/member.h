/* Makes one file of any kind from its description. Call these inside the image's jail. */
#pragma once

#include <archive_entry.h>

#include "common/core/error.h"

/* Puts it in the place of whatever is at `path`, except that folders merge. `fd` is then a regular
 * file's, to be filled and closed by the caller, and otherwise -1. */
bool member_make(const char *path, struct archive_entry *header, int *fd, struct error *err);

/* Gives it its owner, mode, extended attributes and time, once it has its content. */
bool member_finish(const char *path, struct archive_entry *header, struct error *err);

/* Removes whatever is there. */
bool member_remove(const char *path, struct error *err);
