/* Finding a VMM's process again, from a record in its folder. These block, briefly. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

bool process_record(const char *folder, pid_t pid, const char *driver, struct error *err);

/* Returns a pidfd, or -1: with ERR_NOT_FOUND if the process never started or has gone. */
int process_find(const char *folder, struct error *err);

/* The pid as recorded. It may have changed hands, unless the VMM is known to run. */
bool process_read_pid(const char *folder, pid_t *pid, struct error *err);

/* Returns a pidfd, or -1 with errno set. */
int process_open(pid_t pid);

void process_kill(int pidfd);

/* Waits until the process has exited. */
bool process_await(int pidfd, struct error *err);

/* Collects a process that has exited, and says in `how` what became of it. Returns whether
 * SIGKILL ended it, or may have: only its parent can tell. */
bool process_reap(int pidfd, struct error *how);
