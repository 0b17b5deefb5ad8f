#include "disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "device.h"
#include "mounts.h"

#define DEVICE "/dev/vdb"
#define BLANK_IMAGE "/blank.ext4"

/* From the kernel's ext4.h, which Debian 12 does not ship. */
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)
#define EXT4_IOC_SHUTDOWN _IOR('X', 125, uint32_t)
enum {
    EXT4_GOING_FLAGS_NOLOGFLUSH = 2,
};

/* An idle guest must not touch its disk, and a sparse disk reads as zeros already. */
#define QUIET_OPTIONS "noinit_itable,no_prefetch_block_bitmaps"

static int top_folder = -1;
static uint64_t filled_size;

/* 0 if there is no such device yet. */
static uint64_t device_size(void)
{
    AUTO_CLOSE int device = open(DEVICE, O_RDONLY | O_CLOEXEC);
    uint64_t size = 0;
    return device >= 0 && ioctl(device, BLKGETSIZE64, &size) == 0 ? size : 0;
}

static bool device_has_size(void *context)
{
    const uint64_t *size = context;
    return device_size() == *size;
}

bool disk_await_device(uint64_t size, struct error *err)
{
    if (!device_await(device_has_size, &size)) {
        return error_set(err, ERR_INTERNAL, "the disk has %" PRIu64 " MiB, not %" PRIu64,
                         device_size() / MIB, size / MIB);
    }
    return true;
}

bool disk_mount(struct error *err)
{
    struct mount_point point = {DEVICE, DISK_FOLDER, "ext4", MS_NOATIME, QUIET_OPTIONS};
    if (!mounts_add(&point, err)) {
        return false;
    }
    top_folder = open(DISK_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top_folder < 0) {
        return error_system(err, errno, "cannot open the disk");
    }
    filled_size = device_size();
    return true;
}

uint64_t disk_size(void)
{
    return filled_size;
}

static bool remount(const char *options)
{
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", top_folder);
    return mount(NULL, path, NULL, MS_REMOUNT | MS_NOATIME, options) == 0;
}

bool disk_grow(struct error *err)
{
    struct statfs status;
    if (fstatfs(top_folder, &status) != 0) {
        return error_system(err, errno, "cannot examine the disk");
    }
    uint64_t size = device_size();
    uint64_t blocks = size / (uint64_t)status.f_bsize;
    /* Under noinit_itable, a resize writes out every new inode table: gigabytes of zeros. */
    if (!remount("init_itable") || ioctl(top_folder, EXT4_IOC_RESIZE_FS, &blocks) != 0 ||
        !remount(QUIET_OPTIONS)) {
        return error_system(err, errno, "cannot grow the disk to %" PRIu64 " MiB", size / MIB);
    }
    filled_size = size;
    return true;
}

/* The device may have shrunk under the file system, which must then write nothing more. */
static bool abandon(struct error *err)
{
    uint32_t how = EXT4_GOING_FLAGS_NOLOGFLUSH;
    ioctl(top_folder, EXT4_IOC_SHUTDOWN, &how);
    descriptor_release(&top_folder);
    if (umount(DISK_FOLDER) != 0) {
        return error_system(err, errno, "cannot unmount the disk");
    }
    return true;
}

static bool write_blank(struct error *err)
{
    AUTO_CLOSE int image = open(BLANK_IMAGE, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int device = open(DEVICE, O_WRONLY | O_EXCL | O_CLOEXEC);
    if (image < 0 || device < 0) {
        return error_system(err, errno, "cannot open %s", image < 0 ? BLANK_IMAGE : DEVICE);
    }
    ssize_t copied = 0;
    do {
        copied = sendfile(device, image, NULL, MIB);
    } while (copied > 0);
    if (copied < 0 || fsync(device) != 0) {
        return error_system(err, errno, "cannot format the disk");
    }
    return true;
}

bool disk_format(struct error *err)
{
    return abandon(err) && write_blank(err) && disk_mount(err) && disk_grow(err);
}

bool disk_flush(struct error *err)
{
    if (syncfs(top_folder) != 0) {
        return error_system(err, errno, "cannot flush the disk");
    }
    return true;
}

bool disk_usage(uint64_t *total, uint64_t *used, struct error *err)
{
    struct statfs status;
    if (fstatfs(top_folder, &status) != 0) {
        return error_system(err, errno, "cannot examine the disk");
    }
    *total = status.f_blocks * (uint64_t)status.f_bsize;
    *used = (status.f_blocks - status.f_bfree) * (uint64_t)status.f_bsize;
    return true;
}
