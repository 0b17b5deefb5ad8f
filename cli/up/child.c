#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "child_log.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

enum {
    PAUSE_FIRST_MS = 50,
    PAUSE_MAX_MS = 5000,
    /* After a life this long, the pause before a restart is the first one again. */
    HEALTHY_LIFE_MS = 10000,
    PID_FILE_MODE = 0644,
};

struct child {
    char *name;
    char *arguments[CHILD_ARGUMENTS_MAX + 1];
    char *folder;
    char *pid_path;
    struct child_log *log;
    int orphan_signal;

    pid_t pid; /* 0 while it is not running */
    uv_signal_t exits;
    uint64_t started_ms;
    bool succeeded;
    struct error ending;

    bool keep_alive;
    uint64_t pause_ms;
    struct timer *restart_timer;
    struct timer *kill_timer;
};

/* Runs between fork and exec, so it makes only async-signal-safe calls. Returns on failure. */
static void become(const struct child *child, pid_t parent)
{
    for (int number = 1; number < SIGRTMIN; number++) {
        signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int output = child->log != NULL ? child_log_input(child->log) : STDERR_FILENO;
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, child->orphan_signal) == 0 &&
        getppid() == parent && (child->folder == NULL || chdir(child->folder) == 0) &&
        dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(output, STDERR_FILENO) >= 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0) {
        execv(child->arguments[0], child->arguments);
    }
}

/* uv_spawn cannot set a parent-death signal. A pipe that exec closes brings back any errno. */
static bool spawn(struct child *child, struct error *err)
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        return error_system(err, errno, "cannot start %s", child->name);
    }
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); /* or our handlers could run in the child */
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        become(child, parent);
        int failure = errno;
        _exit(write(report[1], &failure, sizeof(failure)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int cause = pid < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &cause, sizeof(cause))) > 0) {
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    }
    close(report[0]);
    if (cause != 0) {
        return error_system(err, cause, "cannot run %s", child->arguments[0]);
    }
    child->pid = pid;
    return true;
}

static bool launch(struct child *child, struct error *err)
{
    child->started_ms = clock_steady_ms();
    if (!spawn(child, err)) {
        return false;
    }
    AUTO_FREE char *line = text_format("%d\n", child->pid);
    if (child->pid_path != NULL &&
        !file_replace(child->pid_path, bytes_of_text(line), PID_FILE_MODE, err)) {
        log_warn("%s runs without a pid file: %s", child->name, err->message);
    }
    return true;
}

static void plan_restart(struct child *child)
{
    if (child->pause_ms == 0 || clock_steady_ms() - child->started_ms >= HEALTHY_LIFE_MS) {
        child->pause_ms = PAUSE_FIRST_MS;
    } else {
        child->pause_ms = child->pause_ms * 2 < PAUSE_MAX_MS ? child->pause_ms * 2 : PAUSE_MAX_MS;
    }
    log_warn("restarting %s in %llu ms: %s", child->name, (unsigned long long)child->pause_ms,
             child->ending.message);
    timer_start(child->restart_timer, child->pause_ms);
}

static void restart(void *context)
{
    struct child *child = context;
    if (!launch(child, &child->ending)) {
        plan_restart(child);
    }
}

static void record_ending(struct child *child, int status)
{
    const char *last_words = child->log != NULL ? child_log_last_words(child->log) : "";
    child->succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
    if (WIFSIGNALED(status)) {
        error_set(&child->ending, ERR_UNAVAILABLE, "%s was ended by signal %d (%s)", child->name,
                  WTERMSIG(status), strsignal(WTERMSIG(status)));
    } else {
        error_set(&child->ending, ERR_UNAVAILABLE, "%s exited with status %d%s%s", child->name,
                  WEXITSTATUS(status), text_is_empty(last_words) ? "" : " after: ", last_words);
    }
}

static void on_any_exit(uv_signal_t *exits, int number)
{
    struct child *child = exits->data;
    int status = 0;
    if (child->pid == 0 || waitpid(child->pid, &status, WNOHANG) != child->pid) {
        return;
    }
    child->pid = 0;
    timer_stop(child->kill_timer);
    if (child->pid_path != NULL) {
        unlink(child->pid_path);
    }
    record_ending(child, status);
    if (child->keep_alive) {
        plan_restart(child);
    }
}

static void kill_now(void *context)
{
    struct child *child = context;
    log_warn("%s did not stop when asked; killing it", child->name);
    kill(-child->pid, SIGKILL);
}

static struct child *child_new(const struct child_spec *spec)
{
    struct child *child = NEW(struct child);
    child->name = text_copy(spec->name);
    for (size_t i = 0; i < CHILD_ARGUMENTS_MAX && spec->arguments[i] != NULL; i++) {
        child->arguments[i] = text_copy(spec->arguments[i]);
    }
    if (spec->folder != NULL) {
        child->folder = text_copy(spec->folder);
        child->pid_path = text_format("%s/%s.pid", spec->folder, spec->name);
    }
    child->orphan_signal = spec->orphan_signal;
    child->restart_timer = timer_new(restart, child);
    child->kill_timer = timer_new(kill_now, child);
    uv_signal_init(uv_default_loop(), &child->exits);
    child->exits.data = child;
    uv_signal_start(&child->exits, on_any_exit, SIGCHLD);
    return child;
}

struct child *child_start(const struct child_spec *spec, struct error *err)
{
    struct child *child = child_new(spec);
    if (spec->log_folder != NULL) {
        AUTO_FREE char *path = text_format("%s/%s.log", spec->log_folder, spec->name);
        child->log = child_log_open(path, err);
    }
    if ((spec->log_folder != NULL && child->log == NULL) || !launch(child, err)) {
        child_free(child);
        return NULL;
    }
    return child;
}

void child_keep_alive(struct child *child)
{
    child->keep_alive = true;
    if (child->pid == 0) {
        plan_restart(child);
    }
}

void child_stop(struct child *child, uint64_t grace_ms)
{
    child->keep_alive = false;
    timer_stop(child->restart_timer);
    if (child->pid != 0) {
        /* A stopped process would not act on SIGTERM. Sent second, SIGCONT could cancel the stop
         * with which LeakSanitizer halts the threads of a process that exits, and so hang it. */
        kill(-child->pid, SIGCONT);
        kill(-child->pid, SIGTERM);
        timer_start(child->kill_timer, grace_ms);
    }
}

bool child_is_running(const struct child *child)
{
    return child->pid != 0;
}

bool child_succeeded(const struct child *child, struct error *err)
{
    *err = child->ending;
    return child->succeeded;
}

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;
    for (char **argument = child->arguments; *argument != NULL; argument++) {
        free(*argument);
    }
    free(child->name);
    free(child->folder);
    free(child->pid_path);
    free(child);
}

void child_free(struct child *child)
{
    if (child != NULL) {
        timer_free(child->restart_timer);
        timer_free(child->kill_timer);
        child_log_close(child->log);
        uv_close((uv_handle_t *)&child->exits, on_closed);
    }
}
