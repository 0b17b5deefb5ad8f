/* Finding a VMM's process again, from a record in its folder. These block, briefly. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

bool process_record(const char *folder, pid_t pid, const char *driver, struct error *err);

/* Returns a pidfd, or -1: with ERR_NOT_FOUND if the process never started or has gone. */
int process_find(const char *folder, struct error *err);

/* The pid as recorded. It may have changed hands, unless the VMM is known to run. */
bool process_read_pid(const char *folder, pid_t *pid, struct error *err);

/* The name of its driver, for free(). */
char *process_read_driver(const char *folder, struct error *err);

/* Returns a pidfd, or -1 with errno set. */
int process_open(pid_t pid);

void process_signal(int pidfd, int signal);
void process_kill(int pidfd);

/* Whether a SIGSTOP has taken effect in every thread. */
bool process_has_stopped(pid_t pid);

/* Waits until the process has exited. */
bool process_await(int pidfd, struct error *err);

/* Collects a process that has exited, and says in `how` what became of it. Returns whether
 * SIGKILL ended it, or may have: only its parent can tell. `explain_status` may be NULL. */
bool process_reap(int pidfd, const char *(*explain_status)(int status), struct error *how);
