/* The child shares the agent's memory, and the agent waits until it has called execve, as with
 * vfork: no page tables are copied, and a failure comes back in a plain variable. So the child
 * allocates nothing, and sets its ids by bare system calls, since glibc's would reach for the
 * agent's threads. It is born in its cgroup, because moving there can take an RCU grace period. */
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "environment.h"
#include "terminal.h"

enum {
    STANDARD_FDS = 3,
    CHILD_STACK_SIZE = 64 * KIB,
    STACK_ALIGNMENT = 16,
};

enum step {
    STEP_SET_UP,
    STEP_ENTER_FOLDER,
    STEP_EXECUTE,
};

struct child {
    const struct spawn_plan *plan;
    int fds[STANDARD_FDS]; /* -1: /dev/null for stdin, and the same as stdin for the others */
    enum step step;
    int failure; /* an errno, or 0 */
};

static bool has_terminal(const struct spawn_plan *plan)
{
    return plan->command->terminal.columns > 0;
}

static bool connect_descriptors(const struct child *child)
{
    for (int target = 0; target < STANDARD_FDS; target++) {
        int fd = child->fds[target];
        /* Without owning its pipes, a user could not open /dev/stdout. */
        if (fd >= 0 && fchown(fd, child->plan->user->uid, (gid_t)-1) != 0) {
            return false;
        }
        if (fd < 0) {
            fd = target == STDIN_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : STDIN_FILENO;
        }
        if (dup2(fd, target) < 0) {
            return false;
        }
    }
    return !has_terminal(child->plan) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0;
}

static bool become_user(const struct user *user)
{
    return syscall(SYS_setgroups, user->group_count, user->groups) == 0 &&
           syscall(SYS_setgid, user->gid) == 0 && syscall(SYS_setuid, user->uid) == 0;
}

/* Like execvpe, but searches the command's PATH instead of the agent's. Leaves errno set. */
static void execute(const struct spawn_plan *plan)
{
    char *const *argv = (char *const *)plan->command->argv.items;
    if (strchr(argv[0], '/') != NULL) {
        execve(argv[0], argv, plan->environment);
        return;
    }
    int failure = ENOENT;
    size_t name_length = strlen(argv[0]);
    const char *folder = environment_get(plan->environment, "PATH");
    while (folder != NULL) {
        char path[PATH_MAX];
        size_t length = strcspn(folder, ":");
        if (length + name_length + sizeof("/") <= sizeof(path)) {
            char *end = mempcpy(path, folder, length);
            stpcpy(stpcpy(end, length > 0 ? "/" : ""), argv[0]);
            execve(path, argv, plan->environment);
            /* A folder that the user may not search hides nothing that they could run. */
            if (errno == EACCES && access(path, F_OK) == 0) {
                failure = EACCES;
            } else if (errno != EACCES && errno != ENOENT && errno != ENOTDIR) {
                return;
            }
        }
        folder = folder[length] == ':' ? folder + length + 1 : NULL;
    }
    errno = failure;
}

static void become_program(struct child *child)
{
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || !connect_descriptors(child) || !become_user(child->plan->user) ||
        sigprocmask(SIG_SETMASK, &none, NULL) != 0 ||
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) != 0) {
        return;
    }
    child->step = STEP_ENTER_FOLDER;
    if (chdir(child->plan->command->cwd) != 0) {
        return;
    }
    child->step = STEP_EXECUTE;
    execute(child->plan);
}

static _Noreturn void run_child(struct child *child)
{
    become_program(child);
    child->failure = errno;
    _exit(EXIT_FAILURE);
}

/* glibc has no wrapper for clone3, and a child on a new stack cannot return from syscall().
 * Gives the pid, or a negated errno. */
static long clone_child(struct child *child)
{
    static alignas(STACK_ALIGNMENT) uint8_t stack[CHILD_STACK_SIZE];
    struct clone_args arguments = {
        .flags = CLONE_VM | CLONE_VFORK | CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .stack = (uintptr_t)stack,
        .stack_size = sizeof(stack),
        .cgroup = (uint64_t)child->plan->cgroup,
    };
    long result = SYS_clone3;
#if defined(__x86_64__)
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "mov %%rdx, %%rdi\n"
                     "call *%%rbx\n"
                     "1:"
                     : "+a"(result)
                     : "D"(&arguments), "S"(sizeof(arguments)), "d"(child), "b"(run_child)
                     : "rcx", "r11", "cc", "memory");
#else
#error "clone_child needs a version for this architecture"
#endif
    return result;
}

static bool open_pipe(int *read_end, int *write_end, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_system(err, errno, "cannot make a pipe");
    }
    *read_end = ends[0];
    *write_end = ends[1];
    return true;
}

static bool open_descriptors(struct child *child, struct spawned *spawned, struct error *err)
{
    const struct command *command = child->plan->command;
    if (!has_terminal(child->plan)) {
        return (!command->open_stdin ||
                open_pipe(&child->fds[STDIN_FILENO], &spawned->input, err)) &&
               open_pipe(&spawned->output, &child->fds[STDOUT_FILENO], err) &&
               open_pipe(&spawned->errors, &child->fds[STDERR_FILENO], err);
    }
    if (!terminal_open(&command->terminal, &spawned->output, &child->fds[STDIN_FILENO], err)) {
        return false;
    }
    spawned->input = fcntl(spawned->output, F_DUPFD_CLOEXEC, 0);
    return spawned->input >= 0 || error_system(err, errno, "cannot share the terminal");
}

static bool explain_failure(const struct child *child, struct error *err)
{
    const struct command *command = child->plan->command;
    const char *program = command->argv.items[0];
    bool is_missing = child->failure == ENOENT || child->failure == ENOTDIR;
    if (child->step == STEP_ENTER_FOLDER) {
        error_system(err, child->failure, "cannot start in the folder `%s`", command->cwd);
        err->code = is_missing ? ERR_NO_PATH : err->code;
        return error_detail(err, "cwd");
    }
    if (child->failure == EAGAIN || child->failure == ENOMEM) {
        return error_set(err, ERR_RATE_LIMITED, "cannot run `%s`: the sandbox has run out of %s",
                         program, child->failure == EAGAIN ? "processes" : "memory");
    }
    if (child->step == STEP_SET_UP) {
        return error_system(err, child->failure, "cannot make a process for `%s`", program);
    }
    if (is_missing && program[0] == '/' && access(program, F_OK) == 0) {
        error_set(err, ERR_NO_PROGRAM, "the interpreter of `%s` was not found", program);
    } else if (is_missing) {
        error_set(err, ERR_NO_PROGRAM, "the program `%s` was not found", program);
    } else {
        error_system(err, child->failure, "cannot run `%s`", program);
    }
    return error_detail(err, "command");
}

static bool start_child(struct child *child, pid_t *pid, struct error *err)
{
    long result = clone_child(child);
    if (result < 0) {
        child->failure = (int)-result;
    }
    *pid = (pid_t)result;
    return child->failure == 0 || explain_failure(child, err);
}

bool spawn(const struct spawn_plan *plan, struct spawned *spawned, struct error *err)
{
    struct child child = {.plan = plan, .fds = {-1, -1, -1}};
    *spawned = (struct spawned){.input = -1, .output = -1, .errors = -1};
    bool started =
        open_descriptors(&child, spawned, err) && start_child(&child, &spawned->pid, err);
    for (size_t i = 0; i < COUNT_OF(child.fds); i++) {
        descriptor_release(&child.fds[i]);
    }
    if (!started) {
        descriptor_release(&spawned->input);
        descriptor_release(&spawned->output);
        descriptor_release(&spawned->errors);
    }
    return started;
}
