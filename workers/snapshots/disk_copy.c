#include "disk_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "store/sparse.h"

enum {
    CHUNK = 256 * KIB,
};

struct update {
    int disk;
    int copy;
    uint8_t *wanted;
    uint8_t *present;
};

static bool update_range(const struct update *update, off_t offset, off_t end, struct error *err)
{
    for (; offset < end; offset += CHUNK) {
        size_t size = (size_t)MIN(end - offset, CHUNK);
        if (pread(update->disk, update->wanted, size, offset) != (ssize_t)size ||
            pread(update->copy, update->present, size, offset) != (ssize_t)size) {
            return error_set(err, ERR_INTERNAL, "cannot read a disk");
        }
        if (memcmp(update->wanted, update->present, size) != 0 &&
            !sparse_write(update->copy, offset, BYTES_OF(update->wanted, size), err)) {
            return false;
        }
    }
    return true;
}

/* The guest may have discarded blocks since the last update. */
static bool clear_range(const struct update *update, off_t offset, off_t end, struct error *err)
{
    off_t data = lseek(update->copy, offset, SEEK_DATA);
    return data < 0 || data >= end ||
           fallocate(update->copy, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, data, end - data) ==
               0 ||
           update_range(update, data, end, err);
}

bool disk_copy_update(int disk, int copy, struct error *err)
{
    if (ioctl(copy, FICLONE, disk) == 0) {
        return true;
    }
    AUTO_FREE uint8_t *wanted = memory_resize(NULL, CHUNK);
    AUTO_FREE uint8_t *present = memory_resize(NULL, CHUNK);
    const struct update update = {disk, copy, wanted, present};
    off_t hole = 0;
    off_t data = 0;
    while ((data = lseek(disk, hole, SEEK_DATA)) >= 0) {
        if (!clear_range(&update, hole, data, err)) {
            return false;
        }
        hole = lseek(disk, data, SEEK_HOLE);
        if (hole < 0) {
            return error_system(err, errno, "cannot read a disk");
        }
        if (!update_range(&update, data, hole, err)) {
            return false;
        }
    }
    if (errno != ENXIO) {
        return error_system(err, errno, "cannot read a disk");
    }
    return clear_range(&update, hole, lseek(disk, 0, SEEK_END), err);
}
