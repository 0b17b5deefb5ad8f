#include "startup.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "kernel_file.h"
#include "process/process.h"
#include "template.h"
#include "workload.h"

#define START_TAG "start-command"

enum {
    POLL_MS = 50,
    /* Between tries of the check, which must leave the CPU to what it waits for. */
    PAUSE_MS = 250,
    /* With no check, a start command is ready once it has used almost no CPU for a while. */
    QUIET_MS = 1000,
    QUIET_CPU_US = 20000,
    UNCHECKED_MS_MAX = 20000,
    QUOTED_OUTPUT_MAX = 240,
};

static struct {
    bool has_begun;
    struct timer *timer;
    uint64_t began_ms;
    uint64_t timeout_ms;
    uint64_t next_try_ms;
    uint64_t busy_at_ms;
    uint64_t cpu_us_then;
    char start_id[ID_MAX + 1];
    char check_id[ID_MAX + 1]; /* empty between tries */
    struct error last_try;
    done_fn done;
    void *context;
} startup;

bool startup_is_due(void)
{
    const struct template_config *config = &template_get()->config;
    return !startup.has_begun &&
           !(text_is_empty(config->start_command) && text_is_empty(config->ready_command));
}

bool startup_has_begun(void)
{
    return startup.has_begun;
}

static bool launch(const char *script, const char *tag, uint64_t timeout_ms, char id[ID_MAX + 1],
                   struct error *err)
{
    const char *argv[] = {"/bin/bash", "-l", "-c", script};
    struct command command = {.argv = {argv, COUNT_OF(argv)}, .tag = tag, .timeout_ms = timeout_ms};
    const struct process *process = process_start("", &command, err);
    if (process != NULL) {
        text_store(id, ID_MAX + 1, process->info->id);
    }
    return process != NULL;
}

static const struct process *if_finished(const char *id)
{
    const struct process *process = map_get(process_table(), id);
    return process != NULL && process->finished ? process : NULL;
}

static bool explain_exit(const struct process *process, const char *what, struct error *err)
{
    struct journal *journal = feed_journal(process->feed);
    struct output_position position =
        journal_seek(journal, journal->end - MIN(journal->end, QUOTED_OUTPUT_MAX));
    struct journal_piece piece;
    AUTO_BUFFER tail = {0};
    while (journal_read(journal, &position, &piece)) {
        buffer_append(&tail, piece.bytes);
    }
    while (tail.size > 0 && tail.data[tail.size - 1] == '\n') {
        tail.size--;
    }
    return error_set(err, ERR_BUILD_FAILED, "%s exited with %" PRIu64 "%s%s", what,
                     process->info->exit.exit_code, tail.size > 0 ? ": " : "", buffer_text(&tail));
}

/* Sets `is_ready` once a try has passed. */
static bool try_check(const char *script, uint64_t elapsed_ms, bool *is_ready, struct error *err)
{
    const struct process *check = if_finished(startup.check_id);
    if (check != NULL) {
        *is_ready = check->info->exit.exit_code == 0;
        explain_exit(check, "its last try", &startup.last_try);
        process_forget(startup.check_id);
        startup.check_id[0] = '\0';
        startup.next_try_ms = elapsed_ms + PAUSE_MS;
    }
    if (*is_ready) {
        return true;
    }
    if (elapsed_ms >= startup.timeout_ms) {
        return error_set(err, ERR_BUILD_FAILED, "the ready check did not pass in %" PRIu64 " s: %s",
                         startup.timeout_ms / 1000, startup.last_try.message);
    }
    return startup.check_id[0] != '\0' || elapsed_ms < startup.next_try_ms ||
           launch(script, "", startup.timeout_ms, startup.check_id, err);
}

static bool has_settled(uint64_t elapsed_ms)
{
    struct kernel_text storage;
    uint64_t cpu_us = kernel_text_number(kernel_file_read(workload_folder(), "cpu.stat", &storage),
                                         "usage_usec ");
    if (startup.busy_at_ms == 0 || cpu_us - startup.cpu_us_then > QUIET_CPU_US) {
        startup.busy_at_ms = elapsed_ms;
        startup.cpu_us_then = cpu_us;
    }
    return elapsed_ms - startup.busy_at_ms >= QUIET_MS || elapsed_ms >= UNCHECKED_MS_MAX;
}

static bool advance(bool *is_ready, struct error *err)
{
    const struct template_config *config = &template_get()->config;
    if (!text_is_empty(config->start_command) && startup.start_id[0] == '\0' &&
        !launch(config->start_command, START_TAG, 0, startup.start_id, err)) {
        return false;
    }
    const struct process *start = if_finished(startup.start_id);
    if (start != NULL && start->info->exit.exit_code != 0) {
        return explain_exit(start, "the start command", err);
    }
    uint64_t elapsed_ms = clock_steady_ms() - startup.began_ms;
    if (!text_is_empty(config->ready_command)) {
        return try_check(config->ready_command, elapsed_ms, is_ready, err);
    }
    *is_ready = has_settled(elapsed_ms);
    return true;
}

static void on_timer(void *context)
{
    bool is_ready = false;
    struct error err;
    bool is_sound = advance(&is_ready, &err);
    if (is_ready || !is_sound) {
        timer_free(TAKE(startup.timer));
        startup.done(startup.context, is_sound ? NULL : &err);
    }
}

void startup_run(uint64_t timeout_ms, done_fn done, void *context)
{
    memset(&startup, 0, sizeof(startup));
    startup.has_begun = true;
    startup.began_ms = clock_steady_ms();
    startup.timeout_ms = timeout_ms;
    startup.done = done;
    startup.context = context;
    error_set(&startup.last_try, ERR_TIMEOUT, "its first try never ended");
    startup.timer = timer_new(on_timer, NULL);
    timer_repeat(startup.timer, POLL_MS);
}

bool startup_undo(struct error *err)
{
    if (!startup.has_begun) {
        return true;
    }
    startup.has_begun = false;
    return workload_kill(err);
}
