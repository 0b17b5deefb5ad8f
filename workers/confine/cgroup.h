/* A cgroup (v2) for each VM. They lie outside the worker's own, so that whatever stops or limits
 * the worker leaves its VMs alone. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

/* Prepares their parent, and fills in what confine_host says of limits. */
bool cgroup_setup(struct error *err);

/* The folder for a VM of that name: the caller's to free(). */
char *cgroup_path(const char *name);

bool cgroup_make(const char *cgroup, uint64_t vcpus, uint64_t memory_mib, struct error *err);
bool cgroup_add(const char *cgroup, pid_t pid, struct error *err);

/* The number after `label`, at the start of a line of that file; 0 if there is none. */
uint64_t cgroup_number(const char *cgroup, const char *file, const char *label);

/* An absent one is no failure. */
bool cgroup_remove(const char *cgroup, struct error *err);
