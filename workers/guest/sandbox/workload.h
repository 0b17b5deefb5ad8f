/* The cgroup that holds every command. The agent is outside it, and its limits leave the agent
 * memory, pids and CPU time whatever the commands do. */
#pragma once

#include <stdint.h>

#include "common/core/loop.h"

bool workload_setup(struct error *err);

/* The cgroup's folder, borrowed. */
int workload_folder(void);

uint64_t workload_pids_max(void);

/* The memory that is set aside for the output of commands, in bytes. */
uint64_t workload_journal_budget(void);

/* From now on no user code runs, though a process may still be finishing a system call. */
bool workload_freeze(struct error *err);

/* Gives those system calls a moment to finish. It blocks, and may run on any thread. */
void workload_await_frozen(void);

bool workload_thaw(struct error *err);
bool workload_is_frozen(void);

/* Kills every process, and blocks until they have gone. */
bool workload_kill(struct error *err);
