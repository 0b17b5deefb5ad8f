#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/program.h"
#include "common/host/settings.h"
#include "process.h"
#include "store/folders.h"

enum {
    PRELOAD_SIZE_MAX = 1024 * 1024,
    LAUNCHER_ARGUMENTS_MAX = 4,
};

static struct {
    char *path;
    int preload;
    bool jails;
} launcher;

/* A sealed copy in memory is one that the VMM can load, whoever may read the original. */
static bool load_preload(struct error *err)
{
    AUTO_FREE char *path = text_format("%s/lib/warren/warren-preload.so", folders.installation);
    AUTO_BUFFER library = {0};
    if (!file_read(path, PRELOAD_SIZE_MAX, &library, err)) {
        return false;
    }
    launcher.preload = memfd_create("warren-preload", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (launcher.preload < 0 || !file_write_all(launcher.preload, buffer_bytes(&library), err) ||
        fcntl(launcher.preload, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) != 0) {
        return error_system(err, errno, "cannot hold %s in memory", path);
    }
    return true;
}

bool launch_setup(struct error *err)
{
    launcher.path = text_format("%s/lib/warren/warren-launcher", folders.installation);
    if (access(launcher.path, X_OK) != 0) {
        return error_system(err, errno, "cannot run %s", launcher.path);
    }
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0) {
        log_warn("this kernel has no Landlock: a VMM can read whatever its user can");
    }
    return load_preload(err);
}

static bool can_jail(struct error *why_not)
{
    if (text_equal(settings.vmm_jail, "off")) {
        return error_set(why_not, ERR_UNSUPPORTED, "--vmm-jail is off");
    }
    if (geteuid() != 0) {
        return error_set(why_not, ERR_UNSUPPORTED, "the worker is not root");
    }
    AUTO_BUFFER output = {0};
    return program_run((char *[]){launcher.path, "--try-jail", NULL}, &output, why_not);
}

bool launch_setup_jail(struct error *err)
{
    if (!text_is_one_of(settings.vmm_jail, (const char *[]){"auto", "on", "off", NULL})) {
        return error_invalid(err, "vmm_jail", "--vmm-jail is on, off or auto, not `%s`",
                             settings.vmm_jail);
    }
    struct error why_not;
    launcher.jails = can_jail(&why_not);
    confine_host.jail = launcher.jails;
    if (!launcher.jails && text_equal(settings.vmm_jail, "on")) {
        return error_set(err, ERR_UNSUPPORTED, "--vmm-jail cannot be enforced: %s",
                         why_not.message);
    }
    if (!launcher.jails) {
        confine_log_lack("VMMs have no jail", why_not.message);
    }
    return true;
}

/* The array is the caller's to free(), and borrows its text. */
static char **launcher_argv(char *uid, char *gid, struct bytes arguments)
{
    char **argv = NEW_ARRAY(char *, LAUNCHER_ARGUMENTS_MAX + arguments.size + 1);
    size_t count = 0;
    argv[count++] = launcher.path;
    if (launcher.jails) {
        argv[count++] = "--jail";
    }
    argv[count++] = uid;
    argv[count++] = gid;
    while (arguments.size > 0) {
        argv[count++] = (char *)arguments.data;
        arguments = bytes_after(arguments, strlen((const char *)arguments.data) + 1);
    }
    return argv;
}

/* Each descriptor goes by way of a number above them all, as one may lie in another's slot. */
static void arrange_slots(posix_spawn_file_actions_t *actions, const int slots[SLOT_COUNT])
{
    int spare = SLOT_COUNT;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        spare = slots[slot] >= spare ? slots[slot] + 1 : spare;
    }
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot] >= 0) {
            posix_spawn_file_actions_adddup2(actions, slots[slot], spare + slot);
        }
    }
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot] >= 0) {
            posix_spawn_file_actions_adddup2(actions, spare + slot, slot);
        } else {
            posix_spawn_file_actions_addopen(actions, slot, "/dev/null", O_RDONLY, 0);
        }
    }
}

/* Returns 0 or an errno value. */
static int spawn(const struct launch *launch, int gate, pid_t *pid)
{
    int slots[SLOT_COUNT];
    memcpy(slots, launch->slots, sizeof(slots));
    slots[SLOT_GATE] = gate;
    slots[SLOT_PRELOAD] = launcher.preload;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    arrange_slots(&actions, slots);

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    AUTO_FREE char *uid = text_format("%u", launch->confinement->uid);
    AUTO_FREE char *gid = text_format("%u", launch->confinement->gid);
    AUTO_FREE char **argv = launcher_argv(uid, gid, launch->arguments);
    int status = posix_spawn(pid, launcher.path, &actions, &attributes, argv, (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

struct spawning {
    const struct launch *launch;
    int gate;
    pid_t *pid;
    int status;
};

static void *unshare_and_spawn(void *context)
{
    struct spawning *spawning = context;
    spawning->status =
        unshare(CLONE_NEWPID) != 0 ? errno : spawn(spawning->launch, spawning->gate, spawning->pid);
    return NULL;
}

/* A pid namespace takes in the children of the thread that made it, so a thread is made for just
 * that. The VMM is then the only process in it, and still our child. */
static int spawn_in_pid_namespace(const struct launch *launch, int gate, pid_t *pid)
{
    struct spawning spawning = {.launch = launch, .gate = gate};
    spawning.pid = pid;
    pthread_t thread;
    int status = pthread_create(&thread, NULL, unshare_and_spawn, &spawning);
    if (status != 0) {
        return status;
    }
    pthread_join(thread, NULL);
    return spawning.status;
}

int launch_process(const struct launch *launch, struct error *err)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0) {
        error_system(err, errno, "cannot make a pipe");
        return -1;
    }
    AUTO_CLOSE int gate_out = gate[0];
    AUTO_CLOSE int gate_in = gate[1];
    pid_t pid = 0;
    int status = launcher.jails ? spawn_in_pid_namespace(launch, gate_out, &pid)
                                : spawn(launch, gate_out, &pid);
    if (status != 0) {
        error_system(err, status, "cannot run %s", launcher.path);
        return -1;
    }
    AUTO_CLOSE int pidfd = process_open(pid);
    if (pidfd < 0) {
        error_system(err, errno, "cannot watch the VMM");
    } else if (process_record(launch->folder, pid, launch->driver, err) &&
               confine_enter(launch->confinement, pid, err) &&
               file_write_all(gate_in, bytes_of_text("!"), err)) {
        return descriptor_take(&pidfd);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return -1;
}
