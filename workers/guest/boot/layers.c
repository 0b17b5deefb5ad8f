/* The bottom layer is the disk vda. Any others follow the kernel's modules on vdc, so a VM has the
 * same devices, and a snapshot the same files, whatever its template. Each becomes a partition,
 * which unlike a loop device costs nothing to read through. */
#include "layers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/blkpg.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "mounts.h"
#include "sandbox/template.h"

#define SHARED_DISK "/dev/vdc"
/* Short, as all of them must fit into one page of a mount's options. */
#define LAYER_FOLDER "/l%zu"

static bool add_partition(int disk, size_t number, const struct archive_extent *extent,
                          struct error *err)
{
    struct blkpg_partition partition = {
        .start = (long long)extent->offset,
        .length = (long long)extent->size,
        .pno = (int)number,
    };
    struct blkpg_ioctl_arg request = {
        .op = BLKPG_ADD_PARTITION,
        .datalen = sizeof(partition),
        .data = &partition,
    };
    return ioctl(disk, BLKPG, &request) == 0 ||
           error_system(err, errno, "cannot add partition %zu to " SHARED_DISK, number);
}

static bool mount_layer(const char *device, size_t position, struct error *err)
{
    AUTO_FREE char *folder = text_format(LAYER_FOLDER, position);
    return mounts_add(&(struct mount_point){device, folder, "erofs", MS_RDONLY, NULL}, err);
}

bool layers_mount(struct error *err)
{
    const struct archive_extent_list *parts = &template_get()->parts;
    AUTO_CLOSE int disk = open(SHARED_DISK, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < parts->count; i++) {
        AUTO_FREE char *device = text_format(SHARED_DISK "%zu", i + 1);
        if (!add_partition(disk, i + 1, &parts->items[i], err) ||
            (i > 0 && !mount_layer(device, i, err))) {
            return false;
        }
    }
    return mount_layer("/dev/vda", 0, err);
}

void layers_list(struct buffer *out)
{
    for (size_t count = template_get()->parts.count; count > 1; count--) {
        buffer_printf(out, LAYER_FOLDER ":", count - 1);
    }
    buffer_printf(out, LAYER_FOLDER, (size_t)0);
}

const char *layers_system_device(void)
{
    return template_get()->parts.count > 0 ? SHARED_DISK "1" : SHARED_DISK;
}
