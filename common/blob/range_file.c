#include "range_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/memory.h"

bool file_read_range(const char *path, uint64_t offset, size_t length, struct buffer *out,
                     struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    uint64_t end = MIN((uint64_t)status.st_size, offset + length);
    while (offset < end) {
        ssize_t count = pread(fd, buffer_reserve(out, end - offset), end - offset, (off_t)offset);
        if (count <= 0) {
            return error_system(err, count == 0 ? EIO : errno, "cannot read %s", path);
        }
        out->size += (size_t)count;
        offset += (uint64_t)count;
    }
    return true;
}
