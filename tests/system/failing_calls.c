/* Preloaded into a daemon, this fails one call into the C library each time that it is armed.
 *
 * A step is a call together with the stack that led to it. The call that fails is the first whose
 * step has not failed before, so arming again and again goes through all the steps of a piece of
 * work, whatever else the daemon does meanwhile, and a loop of a thousand writes is one step.
 *
 * FAILING_CALLS names a folder. A program takes part if that has a file of its name, which holds a
 * `struct control`. test_failing_steps.py is the other end. */
#undef _FORTIFY_SOURCE /* or some of these functions would be inline */

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    STACK_MAX = 24,
    STEPS_MAX = 4096,
    REPORT_SIZE = 1024,
};

struct control {
    atomic_int armed; /* the errno value to fail with; 0; or -1, to note steps and fail none */
    uint32_t step_count;
    char report[REPORT_SIZE]; /* the failed call's name, and its callers' offsets in the program */
    uint64_t steps[STEPS_MAX];
};

static struct control *control;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void attach(void)
{
    const char *folder = getenv("FAILING_CALLS");
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder == NULL ? "" : folder,
             program_invocation_short_name);
    int file = folder == NULL ? -1 : open(path, O_RDWR | O_CLOEXEC);
    if (file < 0) {
        return;
    }
    void *first_use[1];
    backtrace(first_use, 1); /* loads the unwinder */
    if (ftruncate(file, sizeof(*control)) == 0) {
        void *shared = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        control = shared == MAP_FAILED ? NULL : shared;
    }
    close(file);
}

static bool note_step(const char *call, void *const *stack, int depth)
{
    uint64_t step = 0;
    for (; *call != '\0'; call++) {
        step = step * 1000003 + (uint8_t)*call;
    }
    for (int i = 0; i < depth; i++) {
        step = step * 1000003 + (uintptr_t)stack[i];
    }
    for (uint32_t i = 0; i < control->step_count; i++) {
        if (control->steps[i] == step) {
            return false;
        }
    }
    if (control->step_count == STEPS_MAX) {
        abort();
    }
    control->steps[control->step_count++] = step;
    return true;
}

static void report(const char *call, void *const *stack, int depth)
{
    int used = snprintf(control->report, REPORT_SIZE, "%s", call);
    for (int i = 0; i < depth; i++) {
        Dl_info place;
        if (dladdr(stack[i], &place) != 0 && strstr(place.dli_fname, ".so") == NULL) {
            used += snprintf(control->report + used, REPORT_SIZE - (size_t)used, " %#tx",
                             (char *)stack[i] - (char *)place.dli_fbase - 1);
        }
    }
}

static bool is_armed(void)
{
    return control != NULL && control->armed != 0;
}

/* Sets errno if so. */
static bool must_fail(const char *call)
{
    if (!is_armed()) {
        return false;
    }
    void *stack[STACK_MAX];
    int depth = backtrace(stack, STACK_MAX);
    pthread_mutex_lock(&lock);
    int cause = control->armed;
    bool fails = cause != 0 && note_step(call, stack, depth) && cause > 0;
    if (fails) {
        report(call, stack, depth);
        control->armed = 0;
        errno = cause;
    }
    pthread_mutex_unlock(&lock);
    return fails;
}

/* Logs and the event loop's own descriptors are left alone. */
static bool is_file(int fd)
{
    struct stat status;
    return is_armed() && fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
#define FALLIBLE(type, name, parameters, arguments, condition, failure)            \
    type name parameters                                                           \
    {                                                                              \
        return (condition) && must_fail(#name) ? (failure) : REAL(name) arguments; \
    }
#define CALL(name, parameters, arguments) FALLIBLE(int, name, parameters, arguments, true, -1)
#define TRANSFER(name, parameters, arguments, condition) \
    FALLIBLE(ssize_t, name, parameters, arguments, condition, -1)

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode =
        (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return must_fail("open") ? -1 : REAL(open)(path, flags, mode);
}

/* Tail calls leave the same stack for different records, so the file's name tells them apart. */
int mkostemp(char *pattern, int flags)
{
    return must_fail(basename(pattern)) ? -1 : REAL(mkostemp)(pattern, flags);
}

/* clang-format off */
CALL(mkdir, (const char *path, mode_t mode), (path, mode))
CALL(mkfifo, (const char *path, mode_t mode), (path, mode))
CALL(link, (const char *from, const char *to), (from, to))
CALL(linkat, (int at, const char *from, int to_at, const char *to, int flags),
     (at, from, to_at, to, flags))
CALL(symlink, (const char *from, const char *to), (from, to))
CALL(rename, (const char *from, const char *to), (from, to))
CALL(remove, (const char *path), (path))
CALL(ftruncate, (int fd, off_t size), (fd, size))
CALL(fchmod, (int fd, mode_t mode), (fd, mode))
CALL(fsync, (int fd), (fd))
CALL(fdatasync, (int fd), (fd))
CALL(pipe2, (int ends[2], int flags), (ends, flags))
CALL(socket, (int domain, int type, int protocol), (domain, type, protocol))
CALL(socketpair, (int domain, int type, int protocol, int ends[2]), (domain, type, protocol, ends))
CALL(bind, (int fd, __CONST_SOCKADDR_ARG address, socklen_t size), (fd, address, size))
CALL(connect, (int fd, __CONST_SOCKADDR_ARG address, socklen_t size), (fd, address, size))
CALL(listen, (int fd, int backlog), (fd, backlog))
CALL(unshare, (int flags), (flags))
CALL(pidfd_open, (pid_t pid, unsigned flags), (pid, flags))
TRANSFER(read, (int fd, void *data, size_t size), (fd, data, size), is_file(fd))
TRANSFER(write, (int fd, const void *data, size_t size), (fd, data, size), is_file(fd))
TRANSFER(pread, (int fd, void *data, size_t size, off_t at), (fd, data, size, at), true)
TRANSFER(pwrite, (int fd, const void *data, size_t size, off_t at), (fd, data, size, at), true)
TRANSFER(sendfile, (int to, int from, off_t *at, size_t size), (to, from, at, size), true)
TRANSFER(copy_file_range, (int from, off_t *at, int to, off_t *to_at, size_t size, unsigned flags),
         (from, at, to, to_at, size, flags), true)
TRANSFER(sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags), true)
TRANSFER(recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags), true)
TRANSFER(process_vm_readv,
         (pid_t pid, const struct iovec *to, unsigned long to_count, const struct iovec *from,
          unsigned long from_count, unsigned long flags),
         (pid, to, to_count, from, from_count, flags), true)
FALLIBLE(int, posix_spawn,
         (pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
          const posix_spawnattr_t *attributes, char *const argv[], char *const env[]),
         (pid, path, actions, attributes, argv, env), true, errno)
FALLIBLE(int, pthread_create,
         (pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context),
         (thread, attributes, run, context), true, errno)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */
