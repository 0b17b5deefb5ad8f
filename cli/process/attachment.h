/* Follows one process to its end, and picks up at the very byte after a dropped connection. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

/* All of it is borrowed. */
struct attachment_options {
    /* With a command, where to post it. Without, the event stream to read under the API key. */
    const char *path;
    const json_t *command;
    bool until_started; /* leave the process to itself once it runs */
    bool until_closed;  /* the stream may end before the process does */
    /* As output_write, whose queue is the one that is watched for room. */
    bool (*take_output)(void *context, int fd, struct bytes bytes);
    void *context;
};

/* Starts zeroed, and is kept up to date while the attachment runs. */
struct process_state {
    char id[ID_MAX + 1];
    bool started;
    bool missed_output;
    json_t *exit; /* the process_exited event, for the caller to free */
};

/* A command that has `stdin` or `pty` gets our stdin. What the output queue holds at the end is the
 * caller's to flush. */
bool attachment_run(const struct attachment_options *options, struct process_state *state,
                    struct error *err);
