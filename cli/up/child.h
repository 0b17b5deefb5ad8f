/* A child process of `warren up`. It has a session of its own, so that Ctrl-C reaches only us and
 * the stop can go in order, and the kernel signals it if we die. */
#pragma once

#include <stdint.h>

#include "common/core/error.h"

enum {
    CHILD_ARGUMENTS_MAX = 31,
};

/* child_start copies what it needs. */
struct child_spec {
    const char *name;
    const char *arguments[CHILD_ARGUMENTS_MAX + 1]; /* the program's path first, and NULL last */
    const char *folder;                             /* where it runs, and where NAME.pid goes */
    const char *log_folder;                         /* where NAME.log goes; NULL to share stderr */
    int orphan_signal;                              /* what it gets if we die */
};

struct child;

/* Without a `folder` it runs in ours, and has no pid file. */
struct child *child_start(const struct child_spec *spec, struct error *err);

/* From now on it is restarted whenever it ends, after a pause that grows if it keeps ending. */
void child_keep_alive(struct child *child);

/* Sends SIGTERM to its process group, and SIGKILL after `grace_ms`. It is not restarted again. */
void child_stop(struct child *child, uint64_t grace_ms);

bool child_is_running(const struct child *child);

/* For one that is not running: whether it exited with 0. Either way, `err` says how it ended. */
bool child_succeeded(const struct child *child, struct error *err);

/* Takes NULL, or one that is not running. */
void child_free(struct child *child);
