#include "copying.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

enum {
    PIECE_SIZE = 256 * KIB,
};

int open_beneath(int root, const char *path, struct error *err)
{
    AUTO_FREE char *names = text_copy(path);
    AUTO_CLOSE int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *rest = names; rest != NULL;) {
        const char *name = strsep(&rest, "/");
        if (text_equal(name, "..")) {
            error_set(err, ERR_INVALID, "%s leads out of its folder", path);
            return -1;
        }
        int inner = openat(fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (inner < 0) {
            error_system(err, errno, "cannot open %s", path);
            return -1;
        }
        descriptor_release(&fd);
        fd = inner;
    }
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) {
        error_set(err, ERR_INVALID, "%s is not a regular file", path);
        return -1;
    }
    return descriptor_take(&fd);
}

static bool pour(int source, int destination, struct hasher *hasher, struct error *err)
{
    AUTO_FREE uint8_t *data = NEW_ARRAY(uint8_t, PIECE_SIZE);
    off_t total = 0;
    ssize_t size = 0;
    while ((size = read(source, data, PIECE_SIZE)) > 0) {
        struct bytes piece = BYTES_OF(data, (size_t)size);
        bool is_zeros = data[0] == 0 && memcmp(data, data + 1, piece.size - 1) == 0;
        hasher_add(hasher, piece);
        total += size;
        if (is_zeros) {
            lseek(destination, total, SEEK_SET);
        } else if (!file_write_all(destination, piece, err)) {
            return false;
        }
    }
    if (size < 0) {
        return error_system(err, errno, "cannot read");
    }
    return ftruncate(destination, total) == 0 || error_system(err, errno, "cannot write");
}

bool copy_file(int source, const char *destination, unsigned mode, struct digest *digest,
               struct error *err)
{
    AUTO_CLOSE int fd = open(destination, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        return error_system(err, errno, "cannot make %s", destination);
    }
    struct hasher *hasher = hasher_new();
    bool copied = pour(source, fd, hasher, err);
    *digest = hasher_finish(hasher);
    hasher_free(hasher);
    return copied || error_wrap(err, "copying to %s", destination);
}

bool sync_folder(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && syncfs(fd) == 0) || error_system(err, errno, "cannot save %s", path);
}
