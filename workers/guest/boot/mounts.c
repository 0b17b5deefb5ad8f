#include "mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "kernel_file.h"
#include "layers.h"

enum {
    NO_PROGRAMS = MS_NOSUID | MS_NODEV | MS_NOEXEC,
    FOLDER_MODE = 0755,
    SHARED_FOLDER_MODE = 01777,
};

static const struct mount_point early_mounts[] = {
    {"devtmpfs", "/dev", "devtmpfs", MS_NOSUID, "mode=755,size=4m"},
    {"proc", "/proc", "proc", NO_PROGRAMS, NULL},
    {"sysfs", "/sys", "sysfs", NO_PROGRAMS, NULL},
};

/* Files in memory cannot be reclaimed, so together they get well under the workload's share. */
static const struct mount_point sandbox_mounts[] = {
    {"devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
    {"tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777,size=50%"},
    {"mqueue", "/dev/mqueue", "mqueue", NO_PROGRAMS, NULL},
    {"tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=10%"},
    {"cgroup2", "/sys/fs/cgroup", "cgroup2", NO_PROGRAMS, NULL},
};

static const struct {
    const char *path;
    mode_t mode;
} folders[] = {
    {"/dev/net", FOLDER_MODE},
    {"/etc", FOLDER_MODE},
    {"/lib", FOLDER_MODE},
    {"/run/warren", FOLDER_MODE},
    {"/run/lock", SHARED_FOLDER_MODE},
    {"/tmp", SHARED_FOLDER_MODE},
};

static const struct {
    const char *path;
    const char *target;
} links[] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
};

/* Opening one of these loads its module. */
static const struct {
    const char *path;
    unsigned minor;
    mode_t mode;
} on_demand_devices[] = {
    {"/dev/fuse", 229, 0666},
    {"/dev/net/tun", 200, 0666},
    {"/dev/loop-control", 237, 0660},
};

bool mounts_add(const struct mount_point *point, struct error *err)
{
    mkdir(point->target, FOLDER_MODE);
    if (mount(point->source, point->target, point->type, point->flags, point->options) != 0) {
        return error_system(err, errno, "cannot mount %s on %s", point->source, point->target);
    }
    return true;
}

static bool add_each(const struct mount_point *points, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!mounts_add(&points[i], err)) {
            return false;
        }
    }
    return true;
}

/* Whatever is there already stays. */
static bool add_missing_entries(struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (mkdir(folders[i].path, folders[i].mode) == 0) {
            chmod(folders[i].path, folders[i].mode);
        }
    }
    for (size_t i = 0; i < COUNT_OF(on_demand_devices); i++) {
        mknod(on_demand_devices[i].path, S_IFCHR, makedev(MISC_MAJOR, on_demand_devices[i].minor));
        chmod(on_demand_devices[i].path, on_demand_devices[i].mode);
    }
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (symlink(links[i].target, links[i].path) != 0 && errno != EEXIST) {
            return error_system(err, errno, "cannot make %s", links[i].path);
        }
    }
    return true;
}

bool mounts_add_early(struct error *err)
{
    return add_each(early_mounts, COUNT_OF(early_mounts), err);
}

bool mounts_add_all(struct error *err)
{
    const struct mount_point module_mounts[] = {
        {layers_system_device(), SYSTEM_FOLDER, "erofs", MS_RDONLY | MS_NOSUID | MS_NODEV, NULL},
        {SYSTEM_FOLDER "/lib/modules", "/lib/modules", NULL, MS_BIND, NULL},
    };
    return mounts_add_early(err) && add_each(sandbox_mounts, COUNT_OF(sandbox_mounts), err) &&
           add_missing_entries(err) && add_each(module_mounts, COUNT_OF(module_mounts), err) &&
           kernel_file_write(AT_FDCWD, "/proc/sys/kernel/modprobe", SYSTEM_FOLDER "/bin/modprobe",
                             err);
}
