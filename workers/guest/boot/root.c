/* The layers are mounted in the initramfs, and their overlay is then moved on top of it. A plain
 * chroot would not do, because the kernel refuses user namespaces to a process inside one.
 * The initramfs stays beneath, out of the workload's sight, and a descriptor leads back to it. */
#include "root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device.h"
#include "disk.h"
#include "layers.h"
#include "mounts.h"
#include "sandbox/names.h"
#include "sandbox/template.h"
#include "sandbox/trust.h"

#define UPPER_FOLDER DISK_FOLDER "/upper"
#define WORK_FOLDER DISK_FOLDER "/work"
#define OVERLAY_FOLDER "/overlay"

enum {
    ROOT_MODE = 0755,
};

static int initramfs = -1;

static bool disks_are_present(void *context)
{
    return access("/dev/vda", F_OK) == 0 && access("/dev/vdb", F_OK) == 0 &&
           access("/dev/vdc", F_OK) == 0;
}

/* redirect_dir lets the image's folders be renamed, and xino gives all files one device number. */
static bool mount_overlay(struct error *err)
{
    AUTO_BUFFER options = {0};
    buffer_append_text(&options, "upperdir=" UPPER_FOLDER ",workdir=" WORK_FOLDER
                                 ",redirect_dir=on,xino=on,lowerdir=");
    layers_list(&options);
    struct mount_point overlay = {"overlay", OVERLAY_FOLDER, "overlay", MS_NOATIME,
                                  buffer_text(&options)};
    return mounts_add(&overlay, err);
}

static bool enter_overlay(struct error *err)
{
    bool disk_is_new = mkdir(UPPER_FOLDER, ROOT_MODE) == 0;
    mkdir(WORK_FOLDER, ROOT_MODE);
    if (!mount_overlay(err)) {
        return false;
    }
    if (chdir(OVERLAY_FOLDER) != 0 || mount(".", "/", NULL, MS_MOVE, NULL) != 0 ||
        chroot(".") != 0) {
        return error_system(err, errno, "cannot enter the root file system");
    }
    if (!mounts_add_all(err) || !names_setup(err) || (disk_is_new && !names_link_into_etc(err))) {
        return false;
    }
    trust_setup();
    template_make_workdir();
    return true;
}

bool root_enter(struct error *err)
{
    initramfs = open("/", O_PATH | O_CLOEXEC);
    if (initramfs < 0) {
        return error_system(err, errno, "cannot open the initramfs");
    }
    if (!device_await(disks_are_present, NULL)) {
        return error_set(err, ERR_INTERNAL, "the VM lacks one of the disks vda, vdb and vdc");
    }
    return layers_mount(err) && disk_mount(err) && enter_overlay(err);
}

bool root_rebuild(struct error *err)
{
    if (umount2("/", MNT_DETACH) != 0 || fchdir(initramfs) != 0 || chroot(".") != 0) {
        return error_system(err, errno, "cannot leave the root file system");
    }
    return disk_format(err) && enter_overlay(err);
}
