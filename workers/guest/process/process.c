/* A process runs until it is reaped, and its exit is known from then on. It has finished once its
 * last output is in the feed, which may have to wait for a slow reader. Its record then lasts a
 * while, and after that only its id is remembered, so that a repeated start does not run it again.
 */
#include "process.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "enclosure.h"
#include "environment.h"
#include "output.h"
#include "sandbox/identity.h"
#include "sandbox/running_time.h"
#include "sandbox/template.h"
#include "sandbox/workload.h"
#include "shell.h"
#include "spawn.h"

enum {
    HOLD_GRACE_MS = 10 * 1000,
    JOURNAL_RETENTION_MS = 60 * 1000,
    RECORD_RETENTION_MS = 15 * 60 * 1000,
    RECORDS_MAX = 128,
    SPENT_IDS_MAX = 16384,
    EXIT_CODE_TIMED_OUT = 124,
    EXIT_CODE_SIGNAL_BASE = 128,
};

static struct map processes;
static struct map spent_ids; /* each value is a copy of its key */
static TAILQ_HEAD(, process) running = TAILQ_HEAD_INITIALIZER(running);
static TAILQ_HEAD(, process) finished = TAILQ_HEAD_INITIALIZER(finished);
static size_t finished_count;

static struct journal_budget journal_budget;
static const struct feed_options feed_options = {
    .budget = &journal_budget,
    .hold_grace_ms = HOLD_GRACE_MS,
    .retention_ms = JOURNAL_RETENTION_MS,
};

static int child_signals = -1;
static uv_poll_t child_watcher;

bool process_is_running(const struct process *process)
{
    return process->info->exit.status == 0;
}

const struct map *process_table(void)
{
    return &processes;
}

static void remove_record(struct process *process)
{
    TAILQ_REMOVE(&finished, process, link);
    finished_count--;
    map_remove(&processes, process->info->id);
    feed_release(process->feed);
    running_timer_free(process->timer);
    free(process->info);
    free(process);
}

static void expire_record(struct process *process)
{
    map_put(&spent_ids, process->info->id, text_copy(process->info->id));
    MAP_FOREACH(char, oldest, &spent_ids) {
        if (map_count(&spent_ids) <= SPENT_IDS_MAX) {
            break;
        }
        free(map_remove(&spent_ids, oldest));
    }
    remove_record(process);
}

void process_forget(const char *id)
{
    struct process *process = map_get(&processes, id);
    if (process != NULL && process->finished) {
        remove_record(process);
    }
}

static void on_output_complete(void *context)
{
    struct process *process = context;
    feed_finish(process->feed, &process->info->exit);
    process->finished = true;
    running_timer_start(process->timer, RECORD_RETENTION_MS);
    TAILQ_INSERT_TAIL(&finished, process, link);
    if (++finished_count > RECORDS_MAX) {
        expire_record(TAILQ_FIRST(&finished));
    }
}

static struct process_exit describe_exit(struct process *process, int wait_status)
{
    struct process_exit exit = {
        .out_of_memory = enclosure_check_oom(process->enclosure),
        .ended_at = clock_unix_ms(),
    };
    if (WIFEXITED(wait_status)) {
        exit.status = EXIT_EXITED;
        exit.exit_code = WEXITSTATUS(wait_status);
        return exit;
    }
    exit.signal = WTERMSIG(wait_status);
    exit.status = process->timed_out ? EXIT_TIMED_OUT : EXIT_SIGNALED;
    exit.exit_code = process->timed_out ? EXIT_CODE_TIMED_OUT : EXIT_CODE_SIGNAL_BASE + exit.signal;
    return exit;
}

static void answer_killers(struct process *process)
{
    struct stream **killers = (struct stream **)process->killers.data;
    for (size_t i = 0; i < process->killers.size / sizeof(struct stream *); i++) {
        stream_close(killers[i], NULL);
    }
    buffer_free(&process->killers);
}

static void note_exit(struct process *process, int wait_status)
{
    process->info->exit = describe_exit(process, wait_status);
    TAILQ_REMOVE(&running, process, link);
    running_timer_stop(process->timer);
    enclosure_release(TAKE(process->enclosure));
    input_free(TAKE(process->input));
    answer_killers(process);
    output_finish(TAKE(process->output), on_output_complete, process);
}

static void on_child_signal(uv_poll_t *watcher, int status, int events)
{
    struct signalfd_siginfo signal_info;
    if (read(child_signals, &signal_info, sizeof(signal_info)) < 0) {
        return;
    }
    int wait_status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        struct process *process = NULL;
        TAILQ_FOREACH(process, &running, link) {
            if (process->info->pid == (uint64_t)pid) {
                note_exit(process, wait_status);
                break;
            }
        }
    }
}

bool process_setup(struct error *err)
{
    journal_budget_init(&journal_budget, workload_journal_budget());
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (child_signals < 0) {
        return error_system(err, errno, "cannot watch for the exit of children");
    }
    uv_poll_init(uv_default_loop(), &child_watcher, child_signals);
    uv_poll_start(&child_watcher, UV_READABLE, on_child_signal);
    return true;
}

static void on_timer(void *context)
{
    struct process *process = context;
    if (process->finished) {
        expire_record(process);
        return;
    }
    process->timed_out = true;
    enclosure_kill_session(process->enclosure, (pid_t)process->info->pid);
}

void process_signal(struct process *process, int signal_number, struct stream *stream)
{
    pid_t leader = (pid_t)process->info->pid;
    if (signal_number == SIGKILL) {
        enclosure_kill_session(process->enclosure, leader);
        buffer_append(&process->killers, BYTES_OF(&stream, sizeof(struct stream *)));
    } else {
        kill(-leader, signal_number);
        stream_close(stream, NULL);
    }
}

/* Takes `info` and `enclosure`. */
static struct process *add_process(struct process_info *info, struct enclosure *enclosure,
                                   const struct spawned *spawned)
{
    struct process *process = NEW(struct process);
    process->info = info;
    process->info->pid = (uint64_t)spawned->pid;
    process->enclosure = enclosure;
    process->feed = feed_new(&feed_options);
    process->output = output_new(spawned->output, spawned->errors, process->feed);
    if (spawned->input >= 0) {
        process->input = input_new(spawned->input, info->command.terminal.columns > 0);
    }
    process->timer = running_timer_new(on_timer, process);
    if (info->command.timeout_ms > 0) {
        uv_update_time(uv_default_loop()); /* the loop stood still during the spawn */
        running_timer_start(process->timer, info->command.timeout_ms);
    }
    map_put(&processes, info->id, process);
    TAILQ_INSERT_HEAD(&running, process, link);
    return process;
}

static struct process_info *describe_start(const char *id, const struct command *command,
                                           const struct user *user)
{
    AUTO_FREE char *cwd = user_resolve_path(user, command->cwd);
    struct process_info info = {.id = id, .command = *command, .started_at = clock_unix_ms()};
    info.command.cwd = cwd;
    info.command.user = user->name;
    /* System accounts such as `nobody` have a home that does not exist. */
    if (text_is_empty(command->cwd) && text_equal(cwd, user->home) && access(cwd, F_OK) != 0) {
        info.command.cwd = "/";
    }
    return MESSAGE_COPY(process_info, &info);
}

static struct process *launch(const char *id, const struct command *command, struct error *err)
{
    struct user user;
    if (!user_find(command->user, &user, err)) {
        return NULL;
    }
    const struct bind_request *identity = identity_get();
    struct variable_list inherited = identity != NULL ? identity->env : (struct variable_list){0};
    AUTO_FREE char **environment = environment_build(&user, &inherited, command, err);
    struct enclosure *enclosure = environment == NULL ? NULL : enclosure_acquire(err);
    if (enclosure == NULL) {
        return NULL;
    }
    AUTO_FREE struct process_info *info = describe_start(id, command, &user);
    /* `base` has both shells, and is spared the look. */
    AUTO_FREE struct command *substitute =
        template_is_present() ? shell_substitute(&info->command) : NULL;
    struct spawn_plan plan = {substitute != NULL ? substitute : &info->command, &user, environment,
                              enclosure_folder(enclosure)};
    struct spawned spawned;
    if (!spawn(&plan, &spawned, err)) {
        enclosure_release(enclosure);
        return NULL;
    }
    return add_process(TAKE(info), enclosure, &spawned);
}

static char *make_id(void)
{
    uint64_t halves[2];
    random_fill(halves, sizeof(halves));
    return text_format("proc_%016" PRIx64 "%016" PRIx64, halves[0], halves[1]);
}

struct process *process_start(const char *id, const struct command *command, struct error *err)
{
    AUTO_FREE char *own_id = text_is_empty(id) ? make_id() : text_copy(id);
    struct process *existing = map_get(&processes, own_id);
    if (existing != NULL) {
        return existing;
    }
    if (map_get(&spent_ids, own_id) != NULL) {
        error_set(err, ERR_NO_PROCESS, "the process `%s` has run, and its record has expired", id);
    } else if (text_is_empty(command->argv.items[0])) {
        error_invalid(err, "command", "the name of the program is empty");
    } else if (map_count(&processes) - finished_count >= PROCESSES_PER_SANDBOX_MAX) {
        error_set(err, ERR_QUOTA, "the sandbox already runs %d commands, which is the limit",
                  PROCESSES_PER_SANDBOX_MAX);
    } else {
        return launch(own_id, command, err);
    }
    return NULL;
}

static struct process *find_newest(const struct process_selector *selector)
{
    struct process *best = NULL;
    MAP_FOREACH(struct process, process, &processes) {
        bool matches = selector->pid != 0 ? process->info->pid == selector->pid
                                          : text_equal(process->info->command.tag, selector->tag);
        if (matches && (best == NULL || process_is_running(process) || !process_is_running(best))) {
            best = process;
        }
    }
    return best;
}

struct process *process_find(const struct process_selector *selector, struct error *err)
{
    bool by_id = !text_is_empty(selector->id);
    if (!by_id && selector->pid == 0 && text_is_empty(selector->tag)) {
        error_invalid(err, "process", "no process is named by id, pid or tag");
        return NULL;
    }
    struct process *process = by_id ? map_get(&processes, selector->id) : find_newest(selector);
    if (process != NULL) {
        return process;
    }
    if (by_id) {
        error_set(err, ERR_NO_PROCESS, "there is no process `%s`", selector->id);
    } else if (selector->pid != 0) {
        error_set(err, ERR_NO_PROCESS, "there is no command with the pid %" PRIu64, selector->pid);
    } else {
        error_set(err, ERR_NO_PROCESS, "there is no process with the tag `%s`", selector->tag);
    }
    return NULL;
}
