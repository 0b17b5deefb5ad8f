/* The commands of the sandbox, from their start until their exit records expire. */
#pragma once

#include "common/core/map.h"
#include "feed.h"
#include "input.h"

struct process {
    struct process_info *info;
    struct feed *feed;
    struct input *input; /* NULL without stdin or a terminal, and after the exit */

    /* Private to process.c. */
    TAILQ_ENTRY(process) link;
    struct output *output;
    struct enclosure *enclosure;
    struct running_timer *timer; /* for the timeout, and later for the record's expiry */
    struct buffer killers;       /* the streams that wait for the exit */
    bool timed_out;
    bool finished;
};

/* Also makes the agent reap every orphan, as init must. SIGCHLD is blocked already. */
bool process_setup(struct error *err);

/* The process with this id, which is started now unless that has happened before. An empty id is
 * made up. Processes are borrowed until the current callback returns. */
struct process *process_start(const char *id, const struct command *command, struct error *err);

/* Fails with ERR_NO_PROCESS. A pid or a tag picks the newest match, and a running one first. */
struct process *process_find(const struct process_selector *selector, struct error *err);

/* Every struct process by its id, oldest first. */
const struct map *process_table(void);

bool process_is_running(const struct process *process);

/* Signals a running process's group, and answers the stream: for SIGKILL, after the reaping. */
void process_signal(struct process *process, int signal_number, struct stream *stream);

/* Removes every trace of a process that has finished, so that its id can be used again. */
void process_forget(const char *id);
