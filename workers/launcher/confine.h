/* The launcher's restrictions, which outlast exec. Each returns false with errno set. */
#pragma once

#include <stdbool.h>

/* The system's own files, which are all that a VMM may read. It ends in NULL. */
extern const char *const confine_readable[];

/* Leaves the process in a root that has only those, and a copy of `preload` (unless
 * that is -1) as JAIL_PRELOAD, with mounts, IPC and a host name of its own. Needs root. */
bool confine_in_jail(int preload);

#define JAIL_PRELOAD "/warren-preload.so"

/* Hides every file but `program` and the system's own. Does nothing without Landlock. */
bool confine_files(const char *program);

bool confine_system_calls(void);
