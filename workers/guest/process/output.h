/* Moves what a process writes from its pipes, or its terminal, into its feed. */
#pragma once

#include "feed.h"

struct output;

/* Takes the descriptors. `stderr_fd` is -1 for a terminal. */
struct output *output_new(int stdout_fd, int stderr_fd, struct feed *feed);

/* Says that the process has exited, and gives the output up. `on_complete` runs once all that the
 * process wrote is in the feed, which is not used after that. */
void output_finish(struct output *output, task_fn on_complete, void *context);
