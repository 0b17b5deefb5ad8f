/* Careful forms of the system calls that the file methods share. They block, and the workload may
 * change any path at any moment. */
#pragma once

#include <sys/stat.h>

#include "common/core/buffer.h"
#include "sandbox/user.h"

enum {
    MODE_BITS = 07777,
    NEW_FILE_MODE = 0644,
    NEW_FOLDER_MODE = 0755,
};

/* Fails with ERR_INVALID for a folder, a device, a pipe or a socket. */
bool disk_check_regular(const char *path, const struct stat *status, struct error *err);

/* Follows links, and fails unless they end at a folder. */
bool disk_check_folder(const char *path, struct error *err);

/* Opens only a regular file, so it never waits for a pipe or wakes a device. -1 on failure. */
int disk_open_regular(const char *path, int flags, struct stat *status, struct error *err);

/* These two return false with errno set. */
bool disk_write(int fd, struct bytes bytes);
bool disk_copy(int from, int to);

/* Appends up to `size` bytes to `out`: fewer only at the file's end. -1 on failure, with errno. */
ssize_t disk_read(int fd, size_t size, struct buffer *out);

/* Where a chain of symbolic links ends, whether or not anything is there. For free(). */
char *disk_follow_links(const char *path, struct error *err);

/* Makes one folder that belongs to `owner`. False with errno set. */
bool disk_make_folder_at(int parent, const char *name, mode_t mode, const struct user *owner);

/* Makes what is missing of an absolute path. Existing folders keep their owners and modes. */
bool disk_make_folders(const char *path, const struct user *owner, struct error *err);

/* openat2, with its RESOLVE_ flags. */
int disk_open_at(int folder, const char *name, int flags, uint64_t resolve);

/* Removes a tree, following no link and entering no other mount. */
bool disk_remove_tree(const char *path, struct error *err);
