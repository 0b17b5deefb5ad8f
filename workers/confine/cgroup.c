#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "confine.h"
#include "store/folders.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define DEFAULT_PARENT "warren-vms"

enum {
    /* For the VMM itself, and for cached pages of the disks. The kernel takes those back when the
     * limit is reached, and so a guest that uses all of its own memory is not killed. */
    DEFAULT_EXTRA_MEMORY_MIB = 256,
    /* The host's two sets of page tables for a guest take half of this share. */
    PAGE_TABLE_SHARE = 128,
    /* A vCPU can use 100, and the rest is for the threads of the devices. */
    DEFAULT_CPU_PERCENT = 150,
    DEFAULT_DISK_MIBPS = 500,
    DEFAULT_DISK_IOPS = 20000,
    CPU_PERIOD_US = 100000,
    CPU_WEIGHT_PER_VCPU = 100,
    CPU_WEIGHT_MAX = 10000,
    /* QEMU may have 64 for its disks. */
    THREADS_BESIDES_VCPUS = 128,
    CONTROL_FILE_MAX = 4096,
    REMOVE_ATTEMPTS = 200,
    REMOVE_PAUSE_MS = 10,
};

static struct {
    char *parent;
    char *disk; /* "MAJOR:MINOR" */
} cgroups;

PRINTF_LIKE(4)
static bool set(struct error *err, const char *cgroup, const char *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *path = text_format("%s/%s", cgroup, file);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && write(fd, value, strlen(value)) >= 0) ||
           error_system(err, errno, "cannot write `%s` to %s", value, path);
}

static uint64_t or_default(uint64_t setting, uint64_t fallback)
{
    return setting != 0 ? setting : fallback;
}

/* ---- The parent ---- */

/* Makes the parent, and has every cgroup from the root down to it hand these controllers on. */
static bool enable(const char *controllers, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/", cgroups.parent);
    for (char *end = path + strlen(CGROUP_ROOT); end != NULL; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (!folder_make(path, 0755, err) ||
            !set(err, path, "cgroup.subtree_control", "%s", controllers)) {
            return false;
        }
        *end = '/';
    }
    return true;
}

static bool prepare_parent(struct error *err)
{
    struct statfs mount;
    if (text_equal(settings.vmm_cgroup, "none")) {
        return error_set(err, ERR_UNSUPPORTED, "--vmm-cgroup is none");
    }
    if (statfs(CGROUP_ROOT, &mount) != 0 || mount.f_type != CGROUP2_SUPER_MAGIC) {
        return error_set(err, ERR_UNSUPPORTED, CGROUP_ROOT " is not cgroup v2");
    }
    if (geteuid() != 0) {
        return error_set(err, ERR_UNSUPPORTED, "the worker is not root");
    }
    return enable("+cpu +memory +pids", err);
}

/* Limits apply to whole disks, and not to partitions. */
static bool find_disk(struct error *err)
{
    struct stat status;
    if (stat(folders.vms, &status) != 0) {
        return error_system(err, errno, "cannot examine %s", folders.vms);
    }
    AUTO_FREE char *device =
        text_format("/sys/dev/block/%u:%u", major(status.st_dev), minor(status.st_dev));
    AUTO_FREE char *partition = text_format("%s/partition", device);
    AUTO_FREE char *path =
        text_format("%s/%s", device, access(partition, F_OK) == 0 ? "../dev" : "dev");
    AUTO_BUFFER numbers = {0};
    if (!file_read(path, CONTROL_FILE_MAX, &numbers, err)) {
        return error_set(err, ERR_UNSUPPORTED, "%s is not on one block device", folders.state);
    }
    const char *text = buffer_text(&numbers);
    cgroups.disk = text_format("%.*s", (int)strcspn(text, "\n"), text);
    return true;
}

/* Some kernels have the controller without its limits. */
static bool prepare_disk_limits(struct error *err)
{
    AUTO_FREE char *limits = text_format("%s/io.max", cgroups.parent);
    return find_disk(err) && enable("+io", err) &&
           (access(limits, F_OK) == 0 || error_system(err, errno, "cannot find %s", limits));
}

/* The first setting that is given, and needs a limit on the disk; NULL if there is none. */
static const char *flag_needing_disk_limits(void)
{
    if (settings.vmm_disk_mibps != 0) {
        return "--vmm-disk-mibps";
    }
    return settings.vmm_disk_iops != 0 ? "--vmm-disk-iops" : NULL;
}

static const char *flag_needing_cgroups(bool names_parent)
{
    if (names_parent) {
        return "--vmm-cgroup";
    }
    if (settings.vmm_extra_memory_mib != 0) {
        return "--vmm-extra-memory-mib";
    }
    return settings.vmm_cpu_percent != 0 ? "--vmm-cpu-percent" : flag_needing_disk_limits();
}

static bool do_without(const char *lack, const char *flag, const struct error *why,
                       struct error *err)
{
    if (flag != NULL) {
        return error_set(err, ERR_UNSUPPORTED, "%s cannot be enforced: %s", flag, why->message);
    }
    confine_log_lack(lack, why->message);
    return true;
}

bool cgroup_setup(struct error *err)
{
    confine_host.disk_bytes_per_second =
        or_default(settings.vmm_disk_mibps, DEFAULT_DISK_MIBPS) * MIB;
    confine_host.disk_operations_per_second = or_default(settings.vmm_disk_iops, DEFAULT_DISK_IOPS);

    bool names_parent =
        !text_is_one_of(settings.vmm_cgroup, (const char *[]){"auto", "none", NULL});
    const char *name = names_parent ? settings.vmm_cgroup : DEFAULT_PARENT;
    if (name[0] == '\0' || name[0] == '/' || strstr(name, "..") != NULL ||
        strlen(name) > LABEL_MAX) {
        return error_invalid(err, "vmm_cgroup",
                             "--vmm-cgroup is auto, none, or a path within " CGROUP_ROOT
                             " such as " DEFAULT_PARENT ", not `%s`",
                             name);
    }
    cgroups.parent = text_format(CGROUP_ROOT "/%s", name);

    struct error why;
    confine_host.cgroup = prepare_parent(&why);
    if (!confine_host.cgroup) {
        return do_without("VMMs have no cgroup limits", flag_needing_cgroups(names_parent), &why,
                          err);
    }
    log_info("each VMM gets a cgroup in %s", cgroups.parent);
    confine_host.disk_limits = prepare_disk_limits(&why);
    return confine_host.disk_limits ||
           do_without("VMMs have no limits on their disks", flag_needing_disk_limits(), &why, err);
}

/* ---- One VM's ---- */

char *cgroup_path(const char *name)
{
    return text_format("%s/%s", cgroups.parent, name);
}

static bool limit_memory(const char *cgroup, uint64_t memory_mib, struct error *err)
{
    uint64_t extra_mib = or_default(settings.vmm_extra_memory_mib, DEFAULT_EXTRA_MEMORY_MIB);
    uint64_t limit_mib = memory_mib + memory_mib / PAGE_TABLE_SHARE + extra_mib;
    /* A kernel that cannot swap has no file for it. */
    return set(err, cgroup, "memory.max", "%" PRIu64, limit_mib * MIB) &&
           (set(err, cgroup, "memory.swap.max", "0") || err->code == ERR_NO_PATH);
}

static bool limit_cpu(const char *cgroup, uint64_t vcpus, struct error *err)
{
    uint64_t percent = vcpus * or_default(settings.vmm_cpu_percent, DEFAULT_CPU_PERCENT);
    uint64_t weight = MIN(vcpus * CPU_WEIGHT_PER_VCPU, (uint64_t)CPU_WEIGHT_MAX);
    return set(err, cgroup, "cpu.max", "%" PRIu64 " %d", percent * CPU_PERIOD_US / 100,
               CPU_PERIOD_US) &&
           set(err, cgroup, "cpu.weight", "%" PRIu64, weight);
}

static bool limit_disk(const char *cgroup, struct error *err)
{
    uint64_t bytes = confine_host.disk_bytes_per_second;
    uint64_t operations = confine_host.disk_operations_per_second;
    return !confine_host.disk_limits ||
           set(err, cgroup, "io.max",
               "%s rbps=%" PRIu64 " wbps=%" PRIu64 " riops=%" PRIu64 " wiops=%" PRIu64,
               cgroups.disk, bytes, bytes, operations, operations);
}

bool cgroup_make(const char *cgroup, uint64_t vcpus, uint64_t memory_mib, struct error *err)
{
    if (mkdir(cgroup, 0755) != 0) {
        return error_system(err, errno, "cannot make %s", cgroup);
    }
    return limit_memory(cgroup, memory_mib, err) && limit_cpu(cgroup, vcpus, err) &&
           set(err, cgroup, "pids.max", "%" PRIu64, vcpus + THREADS_BESIDES_VCPUS) &&
           limit_disk(cgroup, err);
}

bool cgroup_add(const char *cgroup, pid_t pid, struct error *err)
{
    return set(err, cgroup, "cgroup.procs", "%d", pid);
}

uint64_t cgroup_number(const char *cgroup, const char *file, const char *label)
{
    AUTO_FREE char *path = text_format("%s/%s", cgroup, file);
    AUTO_FREE char *wanted = text_format("\n%s", label);
    AUTO_BUFFER lines = {0};
    buffer_append_text(&lines, "\n");
    struct error err;
    if (!file_read(path, CONTROL_FILE_MAX, &lines, &err)) {
        return 0;
    }
    const char *line = strstr(buffer_text(&lines), wanted);
    return line == NULL ? 0 : strtoull(line + strlen(wanted), NULL, 10);
}

/* KVM's own threads may leave a moment after the process. */
bool cgroup_remove(const char *cgroup, struct error *err)
{
    for (int attempt = 1; rmdir(cgroup) != 0 && errno != ENOENT; attempt++) {
        if (errno != EBUSY || attempt == REMOVE_ATTEMPTS) {
            return error_system(err, errno, "cannot remove %s", cgroup);
        }
        uv_sleep(REMOVE_PAUSE_MS);
    }
    return true;
}
