/* Sends an exec's input to its process, once.
 *
 * Under an Idempotency-Key several requests may follow one process, and any one's gateway may die.
 * The first to find the process running takes a lease in Redis, and sends. The others watch that
 * lease: if it runs out, nobody knows how much the process has got, and so nobody may go on. */
#pragma once

#include "cluster/follower.h"
#include "web/idempotency.h"

struct exec_input;

struct exec_input_options {
    const struct follower *follower; /* borrowed until exec_input_close */
    const char *process_id;
    const struct idempotency *idempotency;
    /* The last callback: the process will never get the whole input, and should be killed. */
    done_fn on_broken;
    void *context;
};

/* For a process that runs. Takes what `bytes` holds, and leaves it empty. */
struct exec_input *exec_input_open(const struct exec_input_options *options, struct buffer *bytes);

/* No callback runs afterwards. Takes NULL. */
void exec_input_close(struct exec_input *input);
