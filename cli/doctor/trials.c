#include "trials.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <spawn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/cpu.h"
#include "common/host/vmm_programs.h"
#include "up/paths.h"

#define LAUNCHER "../lib/warren/warren-launcher"
#define NETNS_HELPER "../lib/warren/warren-netns"

enum {
    BLOCK_SIZE_TO_CLONE = 4096,
};

static void try_kvm(struct error *err)
{
    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0) {
        error_system(err, errno, "cannot open /dev/kvm");
    }
}

static void find_programs(const struct places *places, struct trials *trials)
{
    static const char *const own[] = {"warren-worker", "warren-guest", LAUNCHER, NETNS_HELPER};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        free(path_of_own_program(own[i], &trials->installation));
    }
    free(path_of_system_program("redis-server", "redis-server", &trials->redis));
    qemu_find(&trials->qemu_version, &trials->qemu);
    struct firecracker_programs found = {0};
    firecracker_find(places->firecracker, &found, &trials->firecracker);
    trials->firecracker_version = found.version;
    free(found.firecracker);
    free(found.jailer);
}

static void try_jail(struct error *err)
{
    AUTO_FREE char *launcher = path_of_own_program(LAUNCHER, err);
    AUTO_BUFFER output = {0};
    if (launcher != NULL) {
        program_run((char *[]){launcher, "--try-jail", NULL}, &output, err);
    }
}

/* The worker's own helper makes a namespace, a tap and its rules, and answers on a socket: with
 * descriptors, which we let go, or with the text of an error. */
static bool try_network(struct error *err)
{
    AUTO_FREE char *helper = path_of_own_program(NETNS_HELPER, err);
    int ends[2];
    if (helper == NULL) {
        return false;
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return error_system(err, errno, "cannot make a socket pair");
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    pid_t pid = 0;
    int status = posix_spawn(&pid, helper, &actions, NULL, (char *[]){helper, "create", NULL},
                             (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0) {
        return error_system(err, status, "cannot run %s", helper);
    }
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0) {
        return true;
    }
    char cause[ERROR_MESSAGE_MAX + 1] = "";
    bool has_cause = recv(ours, cause, ERROR_MESSAGE_MAX, MSG_DONTWAIT) > 0;
    return error_set(err, ERR_UNSUPPORTED, "%s", has_cause ? cause : "warren-netns has crashed");
}

/* A file with no name, on the file system that `folder` is on, or would be made on. */
static int open_scratch(const char *folder, struct error *err)
{
    AUTO_FREE char *nearest = text_copy(folder);
    while (access(nearest, F_OK) != 0 && strrchr(nearest, '/') != NULL) {
        *strrchr(nearest, '/') = '\0';
    }
    int fd = open(nearest[0] == '\0' ? "/" : nearest, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0) {
        error_system(err, errno, "cannot write to %s", folder);
    }
    return fd;
}

static void try_reflink(const char *cache, int copy, struct error *err)
{
    static const char block[BLOCK_SIZE_TO_CLONE] = "data";
    AUTO_CLOSE int original = open_scratch(cache, err);
    if (original >= 0 &&
        (write(original, block, sizeof(block)) < 0 || ioctl(copy, FICLONE, original) != 0)) {
        error_system(err, errno, "cannot reflink from %s to the state directory", cache);
    }
}

static void try_storage(const struct places *places, struct trials *trials)
{
    AUTO_CLOSE int scratch = open_scratch(places->state, &trials->state);
    struct statfs mount;
    if (scratch >= 0 && fstatfs(scratch, &mount) == 0) {
        trials->free_disk_mib = mount.f_bavail * (uint64_t)mount.f_bsize / MIB;
        trials->is_in_memory = mount.f_type == TMPFS_MAGIC;
        trials->allows_programs_and_devices = (mount.f_flags & (ST_NODEV | ST_NOEXEC)) == 0;
        try_reflink(places->cache, scratch, &trials->reflink);
    }
}

void trials_run(const struct places *places, struct trials *trials)
{
    *trials = (struct trials){.is_root = geteuid() == 0};
    if (cpu_can_virtualise("")) {
        try_kvm(&trials->kvm);
    }
    find_programs(places, trials);
    if (trials->is_root) {
        try_jail(&trials->jail);
    }
    trials->has_landlock =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
    if (access("/sys/fs/cgroup/cgroup.subtree_control", W_OK) != 0) {
        error_system(&trials->cgroup_writes, errno, "cannot write to /sys/fs/cgroup");
    }
    try_network(&trials->network);
    try_storage(places, trials);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    trials->open_files_max = files.rlim_max;
}
