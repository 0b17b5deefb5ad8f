#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <pwd.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/core/memory.h"

#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED 1 /* its leak check traces the process from a clone */
#else
#define IS_SANITIZED 0
#endif

bool confine_forbid_io_uring(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool is_loaded =
        filter != NULL &&
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(io_uring_setup), 0) == 0 &&
        seccomp_load(filter) == 0;
    seccomp_release(filter);
    return is_loaded;
}

static bool become(const char *user, struct error *err)
{
    const struct passwd *account = getpwnam(user);
    if (account == NULL || account->pw_uid == 0) {
        return error_invalid(err, "egress-user", "--egress-user: `%s` is no ordinary user", user);
    }
    /* The kernel forgets this with the change of user. */
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    if (setgroups(0, NULL) != 0 || setgid(account->pw_gid) != 0 || setuid(account->pw_uid) != 0) {
        return error_system(err, errno, "cannot become the user %s", user);
    }
    prctl(PR_SET_PDEATHSIG, death_signal);
    return true;
}

bool confine_privileges(const char *user, struct error *err)
{
    if (geteuid() == 0 && !become(user, err)) {
        return false;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* Not dumpable: no core file holds secrets, and no other process of its user can read them. */
    if (syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_DUMPABLE, IS_SANITIZED) != 0) {
        return error_system(err, errno, "cannot give up privileges");
    }
    return true;
}

/* clang-format off */
static const int always[] = {
    SCMP_SYS(accept4), SCMP_SYS(connect), SCMP_SYS(shutdown), SCMP_SYS(getsockname),
    SCMP_SYS(getsockopt), SCMP_SYS(setsockopt), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg),
    SCMP_SYS(sendto), SCMP_SYS(sendmsg),
    SCMP_SYS(bind), /* to list the host's addresses; there is no listen */
    SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pwrite64),
    SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(fstat), SCMP_SYS(newfstatat),
    SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait), SCMP_SYS(futex),
    SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise),
    SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getrandom), SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),
};

static const int for_sanitizers[] = {
    SCMP_SYS(clone), SCMP_SYS(ptrace), SCMP_SYS(wait4), SCMP_SYS(prctl), SCMP_SYS(sched_yield),
    SCMP_SYS(getppid), SCMP_SYS(getdents), SCMP_SYS(getdents64), SCMP_SYS(open), SCMP_SYS(stat),
    SCMP_SYS(readlink), SCMP_SYS(sigaltstack), SCMP_SYS(rt_sigaction), SCMP_SYS(exit),
    SCMP_SYS(pipe), SCMP_SYS(pipe2), SCMP_SYS(ioctl), SCMP_SYS(prlimit64),
};
/* clang-format on */

static int allow_all(scmp_filter_ctx filter, const int *calls, size_t count)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    }
    return status;
}

static int allow_some_uses(scmp_filter_ctx filter)
{
    const struct {
        int call;
        unsigned count;
        struct scmp_arg_cmp conditions[2];
    } uses[] = {
        {SCMP_SYS(socket), 1, {SCMP_A0(SCMP_CMP_EQ, AF_INET)}},
        {SCMP_SYS(socket), 1, {SCMP_A0(SCMP_CMP_EQ, AF_INET6)}},
        {SCMP_SYS(socket),
         2,
         {SCMP_A0(SCMP_CMP_EQ, AF_NETLINK), SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE)}},
        {SCMP_SYS(openat),
         1,
         {SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)}},
        {SCMP_SYS(mmap), 1, {SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)}},
        {SCMP_SYS(mprotect), 1, {SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)}},
        {SCMP_SYS(ioctl), 1, {SCMP_A1(SCMP_CMP_EQ, FIONBIO)}},
        {SCMP_SYS(fcntl), 1, {SCMP_A1(SCMP_CMP_LE, F_SETFL)}},
        {SCMP_SYS(prlimit64), 2, {SCMP_A0(SCMP_CMP_EQ, 0), SCMP_A2(SCMP_CMP_EQ, 0)}},
        {SCMP_SYS(tgkill), 1, {SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid())}},
    };
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(uses); i++) {
        status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, uses[i].call, uses[i].count,
                                        uses[i].conditions);
    }
    return status;
}

bool confine_system_calls(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    if (filter == NULL) {
        return error_set(err, ERR_INTERNAL, "cannot make a filter of system calls");
    }
    int status = allow_some_uses(filter);
    if (status == 0) {
        status = allow_all(filter, always, COUNT_OF(always));
    }
    if (status == 0 && IS_SANITIZED) {
        status = allow_all(filter, for_sanitizers, COUNT_OF(for_sanitizers));
    }
    if (status == 0) {
        status = seccomp_load(filter);
    }
    seccomp_release(filter);
    return status == 0 || error_system(err, -status, "cannot filter system calls");
}
