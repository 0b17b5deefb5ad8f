/* Small files and folders on the host. These block: past a daemon's start, use work_run. */
#pragma once

#include <sys/types.h>

#include "common/core/buffer.h"

/* Appends the file to `out`, or fails with ERR_TOO_LARGE past `max_size`. */
bool file_read(const char *path, size_t max_size, struct buffer *out, struct error *err);

bool file_write_all(int fd, struct bytes bytes, struct error *err);

/* Readers see the old content or the new, whenever this process dies. It does not sync. */
bool file_replace(const char *path, struct bytes content, mode_t mode, struct error *err);

/* Makes missing parents too. */
bool folder_make(const char *path, mode_t mode, struct error *err);

/* Removes a whole tree, following no link. An absent one is no failure. */
bool folder_remove(const char *path, struct error *err);
