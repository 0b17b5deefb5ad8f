#include "tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "kernel_file.h"

enum {
    OPEN_FILES_SOFT = 65536,
    OPEN_FILES_HARD = 1048576,
    HEAP_BLOCK_MAX = 4 * MIB,
    HEAP_SLACK = 8 * MIB,
};

static const struct {
    const char *path;
    const char *value;
} settings[] = {
    /* Periodic work, which would keep waking an idle guest. */
    {"/proc/sys/kernel/watchdog", "0"},
    {"/proc/sys/kernel/hung_task_timeout_secs", "0"},
    {"/proc/sys/vm/compaction_proactiveness", "0"},
    {"/proc/sys/vm/stat_interval", "30"},
    /* A huge page makes the host copy 2 MiB of the template for one touched byte, and the kernel
     * keeps a twentieth of a small guest's memory free for them. */
    {"/sys/kernel/mm/transparent_hugepage/enabled", "never"},
    /* What development servers and tools expect without sudo. */
    {"/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"},
    {"/proc/sys/net/ipv4/ping_group_range", "0 2147483647"},
    {"/proc/sys/fs/inotify/max_user_instances", "1024"},
    {"/proc/sys/fs/inotify/max_user_watches", "524288"},
};

/* A kernel that lacks one of these is still usable. */
static void apply_settings(void)
{
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct error err;
        if (!kernel_file_write(AT_FDCWD, settings[i].path, settings[i].value, &err)) {
            log_warn("%s", err.message);
        }
    }
}

/* Commands inherit these. Their cgroups bound processes: a limit for each user would let one
 * command stop the next from starting. */
static bool raise_limits(struct error *err)
{
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES_SOFT, OPEN_FILES_HARD}) != 0 ||
        setrlimit(RLIMIT_NPROC, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY}) != 0) {
        return error_system(err, errno, "cannot raise the resource limits");
    }
    return true;
}

/* Page faults are dear in a VM, so buffers are reused instead of going back to the kernel. */
static void tune_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_MAX);
    mallopt(M_TRIM_THRESHOLD, HEAP_SLACK);
}

/* The agent keeps its share of the CPU, but does not interrupt a command each time that it has
 * something to hear of. It then finds several events at once, and answers them in one write. */
static void batch_wakeups(void)
{
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/* The kernel then gives it 127.0.0.1 and ::1. */
static bool raise_loopback(struct error *err)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) != 0) {
        return error_system(err, errno, "cannot bring the loopback interface up");
    }
    return true;
}

bool tuning_apply(struct error *err)
{
    apply_settings();
    tune_heap();
    batch_wakeups();
    return raise_limits(err) && raise_loopback(err);
}
