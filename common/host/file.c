#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    READ_SIZE = 16 * 1024,
    OPEN_FOLDERS_MAX = 16,
};

bool file_read(const char *path, size_t max_size, struct buffer *out, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    for (size_t total = 0; total <= max_size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, READ_SIZE), READ_SIZE));
        if (got < 0) {
            return error_system(err, errno, "cannot read %s", path);
        }
        if (got == 0) {
            return true;
        }
        out->size += (size_t)got;
        total += (size_t)got;
    }
    return error_set(err, ERR_TOO_LARGE, "%s is larger than %zu bytes", path, max_size);
}

bool file_write_all(int fd, struct bytes bytes, struct error *err)
{
    while (bytes.size > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (written < 0) {
            return error_system(err, errno, "cannot write");
        }
        bytes = bytes_after(bytes, (size_t)written);
    }
    return true;
}

bool file_replace(const char *path, struct bytes content, mode_t mode, struct error *err)
{
    AUTO_FREE char *draft = text_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        return error_system(err, errno, "cannot create %s", path);
    }
    if (!file_write_all(fd, content, err)) {
        unlink(draft);
        return error_wrap(err, "%s", path);
    }
    if (fchmod(fd, mode) != 0 || rename(draft, path) != 0) {
        error_system(err, errno, "cannot replace %s", path);
        unlink(draft);
        return false;
    }
    return true;
}

bool folder_make(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *prefix = text_copy(path);
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/') {
            continue;
        }
        prefix[end] = '\0';
        if (mkdir(prefix, mode) != 0 && errno != EEXIST) {
            return error_system(err, errno, "cannot make the folder %s", prefix);
        }
        prefix[end] = path[end];
    }
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return error_set(err, ERR_INVALID, "`%s` is not a folder", path);
    }
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool folder_remove(const char *path, struct error *err)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        return error_system(err, errno, "cannot remove %s", path);
    }
    return true;
}
