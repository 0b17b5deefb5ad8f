/* A cgroup for one command and its descendants, inside the workload's. It shares the CPU evenly
 * among commands, keeps one from taking every pid, and shows which one ran out of memory. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

struct enclosure;

/* An empty one. */
struct enclosure *enclosure_acquire(struct error *err);

/* Processes may remain in it. */
void enclosure_release(struct enclosure *enclosure);

/* The cgroup's folder, borrowed. */
int enclosure_folder(const struct enclosure *enclosure);

/* Whether the kernel has killed a process in it for lack of memory since this was last asked. */
bool enclosure_check_oom(struct enclosure *enclosure);

/* Kills every process group of the session that `leader` began. */
void enclosure_kill_session(const struct enclosure *enclosure, pid_t leader);
