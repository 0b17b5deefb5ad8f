/* warren-launcher [--jail] UID GID PROGRAM [ARGUMENT...]
 * warren-launcher --try-jail
 *
 * Gives up every privilege, in stages, and becomes the VMM. The worker has filled the descriptors
 * of slots.h, and reads stderr into the message with which a failed start is reported. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "confine.h"
#include "jailer.h"
#include "netns/join.h"
#include "schemas/sizes.h"
#include "slots.h"

enum {
    ARGUMENT_UID = 1,
    ARGUMENT_GID,
    ARGUMENT_PROGRAM,
};

enum {
    EXIT_NOT_LAUNCHED = 125,
    OPEN_FILES_MAX = 512,
};

static void require(bool succeeded, const char *step)
{
    if (!succeeded) {
        err(EXIT_NOT_LAUNCHED, "cannot %s", step);
    }
}

static void leave_worker(void)
{
    require(setsid() >= 0, "start a session");
    require(chdir("/") == 0, "leave the working folder");
    closefrom(SLOT_COUNT);
}

/* A later worker finds the namespace by its VMM. An empty slot holds /dev/null. */
static void enter_network(void)
{
    struct statfs slot;
    if (fstatfs(SLOT_NETWORK, &slot) == 0 && slot.f_type == NSFS_MAGIC) {
        require(netns_join(SLOT_NETWORK), "enter the network namespace");
    }
    close(SLOT_NETWORK);
}

/* Best effort: a host that runs out of memory should lose a sandbox, and not its worker. */
static void offer_to_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "500");
        close(fd);
    }
}

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    require(getrlimit(resource, &limit) == 0, "read a resource limit");
    limit.rlim_max = limit.rlim_max < most ? limit.rlim_max : most;
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(resource, &limit) == 0, "lower a resource limit");
}

static void drop_privileges(uid_t uid, gid_t gid)
{
    if (uid != geteuid()) {
        require(setgroups(0, NULL) == 0, "drop groups");
        require(setresgid(gid, gid, gid) == 0, "change group");
        require(setresuid(uid, uid, uid) == 0, "change user");
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    require(syscall(SYS_capset, &header, none) == 0, "drop capabilities");
    require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "set no_new_privs");
}

/* A snapshot reads the VMM's memory, which Yama allows only to its ancestors, and a later worker is
 * none. Other users stay shut out, and other VMMs lack the system calls. Without Yama this fails.
 */
static void admit_later_workers(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

/* No VMM runs before its worker has recorded it, so a worker's death cannot orphan one. */
static void pass_gate(void)
{
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(SLOT_GATE, &go, 1)) != 1) {
        errx(EXIT_NOT_LAUNCHED, "the worker has gone");
    }
    close(SLOT_GATE);
}

/* Whether this host lets a worker make jails: the pid namespace is the worker's part. */
static int try_jail(void)
{
    require(unshare(CLONE_NEWPID) == 0, "make a pid namespace");
    require(confine_in_jail(-1), "make a jail");
    return EXIT_SUCCESS;
}

static _Noreturn void become_jailer(char **arguments)
{
    char **jailer = jailer_mount_files(arguments);
    require(jailer != NULL, "mount a file in the jail");
    pass_gate();
    closefrom(SLOT_GATE);
    execve(jailer[0], jailer, (char *[]){NULL});
    err(EXIT_NOT_LAUNCHED, "cannot run %s", jailer[0]);
}

int main(int argc, char **argv)
{
    const char *option = argc > 1 ? argv[1] : "";
    if (strcmp(option, "--try-jail") == 0) {
        return try_jail();
    }
    bool jailed = strcmp(option, "--jail") == 0;
    if (jailed) {
        argc--;
        argv++;
    }
    if (argc <= ARGUMENT_PROGRAM) {
        errx(EXIT_NOT_LAUNCHED, "only warren-worker runs this program");
    }
    const char *program = argv[ARGUMENT_PROGRAM];
    char preload[64];
    snprintf(preload, sizeof(preload), "LD_PRELOAD=/proc/self/fd/%d", SLOT_PRELOAD);

    leave_worker();
    offer_to_oom_killer();
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_NOFILE, OPEN_FILES_MAX);
    lower_limit(RLIMIT_FSIZE, DISK_MIB_MAX * MIB);
    enter_network();
    if (strcmp(program, JAILER_MODE) == 0) {
        become_jailer(argv + ARGUMENT_PROGRAM + 1);
    }
    require(!jailed || confine_in_jail(SLOT_PRELOAD), "make a jail");
    drop_privileges((uid_t)strtoul(argv[ARGUMENT_UID], NULL, 10),
                    (gid_t)strtoul(argv[ARGUMENT_GID], NULL, 10));
    admit_later_workers();
    require(confine_files(program), "restrict files");
    require(confine_system_calls(), "restrict system calls");
    pass_gate();

    execve(program, argv + ARGUMENT_PROGRAM,
           (char *[]){jailed ? "LD_PRELOAD=" JAIL_PRELOAD : preload, NULL});
    err(EXIT_NOT_LAUNCHED, "cannot run %s", program);
}
