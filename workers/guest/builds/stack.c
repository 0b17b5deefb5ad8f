#include "stack.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "boot/mounts.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/disk.h"
#include "files/path.h"
#include "schemas/guest_paths.h"

/* An overlay needs a lower layer, even when a stage begins with nothing. */
#define EMPTY_LAYER "empty"

/* The sandbox's root is an overlay, and so cannot hold the upper layer of another. */
bool stack_prepare(struct error *err)
{
    static const struct mount_point disk = {"/dev/vdb", "/mnt", "ext4", MS_NOATIME, NULL};
    static const struct mount_point own = {"/dev/vda", BUILD_FOLDER "/" BUILD_OWN_LAYER, "erofs",
                                           MS_RDONLY, NULL};
    return mounts_add(&disk, err) &&
           disk_make_folders(BUILD_FOLDER "/" EMPTY_LAYER, &(struct user){0}, err) &&
           mounts_add(&own, err);
}

static bool mount_layer_file(const char *name, struct error *err)
{
    AUTO_FREE char *path = text_format("%s" BUILD_LAYER_SUFFIX, name);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    int number = file < 0 || control < 0 ? -1 : ioctl(control, LOOP_CTL_GET_FREE);
    AUTO_FREE char *device = text_format("/dev/loop%d", number);
    AUTO_CLOSE int loop = number < 0 ? -1 : open(device, O_RDONLY | O_CLOEXEC);
    struct loop_config config = {.fd = (uint32_t)file, .info.lo_flags = LO_FLAGS_READ_ONLY};
    if (loop < 0 || ioctl(loop, LOOP_CONFIGURE, &config) != 0) {
        return path_error(err, errno, "make a device of", path);
    }
    return mounts_add(&(struct mount_point){device, name, "erofs", MS_RDONLY, NULL}, err);
}

static bool make_anew(const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join(BUILD_FOLDER, name);
    return (access(path, F_OK) != 0 || disk_remove_tree(path, err)) &&
           disk_make_folders(path, &(struct user){0}, err);
}

/* With `volatile`, nothing waits for a disk that no crash would be recovered from. */
bool stack_mount(struct texts layers, const char *top, const char *upper, const char *target,
                 struct error *err)
{
    AUTO_FREE char *work = text_format("%s.work", target);
    AUTO_BUFFER options = {0};
    buffer_printf(&options, "upperdir=%s,workdir=%s,redirect_dir=on,index=off,metacopy=off,", upper,
                  work);
    buffer_append_text(&options, "volatile,xino=on,lowerdir=");
    if (top != NULL) {
        buffer_printf(&options, "%s:", top);
    }
    for (size_t count = layers.count; count > 0; count--) {
        const char *name = layers.items[count - 1];
        if (access(name, F_OK) != 0 && !mount_layer_file(name, err)) {
            return false;
        }
        buffer_printf(&options, "%s:", name);
    }
    buffer_append_text(&options, EMPTY_LAYER);
    struct mount_point overlay = {"overlay", target, "overlay", MS_NOATIME, buffer_text(&options)};
    return make_anew(upper, err) && make_anew(work, err) && mounts_add(&overlay, err);
}

bool stack_unmount(const char *target, struct error *err)
{
    return umount(target) == 0 || path_error(err, errno, "unmount", target);
}
