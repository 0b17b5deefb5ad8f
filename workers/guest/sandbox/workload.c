#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/device.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "kernel_file.h"

#define CGROUPS "/sys/fs/cgroup"
#define WORKLOAD CGROUPS "/workload"
#define CONTROLLERS "+cpu +memory +pids"

enum {
    FOLDER_MODE = 0755,
    /* For the agent's buffers and for what the kernel allocates on nobody's account. */
    SPARE_MEMORY = 12 * MIB,
    SPARE_PIDS = 256,
    JOURNAL_SHARE_OF_MEMORY = 16,
    JOURNAL_BUDGET_MAX = 256 * MIB,
    FREEZE_PATIENCE_MS = 1000,
};

static int folder = -1;
static uint64_t pids_max;
static uint64_t journal_budget;
static bool frozen;
static bool freezer_is_on;

static uint64_t read_number(const char *path)
{
    struct kernel_text storage;
    return kernel_text_number(kernel_file_read(AT_FDCWD, path, &storage), "");
}

static bool limit_memory(struct error *err)
{
    struct kernel_text storage;
    const char *memory = kernel_file_read(AT_FDCWD, "/proc/meminfo", &storage);
    uint64_t total = kernel_text_number(memory, "MemTotal:") * KIB;
    uint64_t available = kernel_text_number(memory, "MemAvailable:") * KIB;
    journal_budget = MIN(total / JOURNAL_SHARE_OF_MEMORY, JOURNAL_BUDGET_MAX);
    if (available <= journal_budget + SPARE_MEMORY) {
        return error_set(err, ERR_INTERNAL, "the VM has too little memory to run commands");
    }
    return kernel_file_write_number(folder, "memory.max", available - journal_budget - SPARE_MEMORY,
                                    err);
}

static bool limit_pids(struct error *err)
{
    uint64_t threads = read_number("/proc/sys/kernel/threads-max");
    uint64_t numbers = read_number("/proc/sys/kernel/pid_max");
    pids_max = MIN(threads, numbers) - SPARE_PIDS;
    return kernel_file_write_number(folder, "pids.max", pids_max, err);
}

bool workload_setup(struct error *err)
{
    if (!kernel_file_write(AT_FDCWD, CGROUPS "/cgroup.subtree_control", CONTROLLERS, err)) {
        return false;
    }
    mkdir(WORKLOAD, FOLDER_MODE);
    folder = open(WORKLOAD, O_PATH | O_CLOEXEC);
    if (folder < 0) {
        return error_system(err, errno, "cannot make " WORKLOAD);
    }
    return kernel_file_write(folder, "cgroup.subtree_control", CONTROLLERS, err) &&
           limit_memory(err) && limit_pids(err);
}

int workload_folder(void)
{
    return folder;
}

uint64_t workload_pids_max(void)
{
    return pids_max;
}

uint64_t workload_journal_budget(void)
{
    return journal_budget;
}

static bool is_empty(void)
{
    struct kernel_text storage;
    const char *events = kernel_file_read(folder, "cgroup.events", &storage);
    return !text_is_empty(events) && kernel_text_number(events, "populated ") == 0;
}

static bool has_emptied(void *context)
{
    return is_empty();
}

bool workload_kill(struct error *err)
{
    return kernel_file_write(folder, "cgroup.kill", "1", err) &&
           (device_await(has_emptied, NULL) ||
            error_set(err, ERR_INTERNAL, "some processes outlived SIGKILL"));
}

static bool set_freezer(bool on, struct error *err)
{
    if (freezer_is_on != on && !kernel_file_write(folder, "cgroup.freeze", on ? "1" : "0", err)) {
        return false;
    }
    freezer_is_on = on;
    return true;
}

/* An empty workload stays empty while the agent starts nothing. Leaving the kernel's freezer alone
 * then spares every create the thaw. */
bool workload_freeze(struct error *err)
{
    if (!is_empty() && !set_freezer(true, err)) {
        return false;
    }
    frozen = true;
    return true;
}

bool workload_thaw(struct error *err)
{
    if (!set_freezer(false, err)) {
        return false;
    }
    frozen = false;
    return true;
}

bool workload_is_frozen(void)
{
    return frozen;
}

/* Some calls never finish, such as one that waits on a FUSE daemon which is frozen already. */
void workload_await_frozen(void)
{
    if (!freezer_is_on) {
        return;
    }
    AUTO_CLOSE int events = openat(folder, "cgroup.events", O_RDONLY | O_CLOEXEC);
    struct pollfd change = {.fd = events, .events = POLLPRI};
    struct kernel_text storage;
    while (kernel_text_number(kernel_file_reread(events, &storage), "frozen ") == 0) {
        if (poll(&change, 1, FREEZE_PATIENCE_MS) <= 0) {
            return;
        }
    }
}
