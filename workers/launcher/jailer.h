/* For a VMM with a jailer of its own, which needs to be root, the launcher only prepares the way:
 *
 *   warren-launcher UID GID --jailer [FILE MOUNT_POINT]... -- JAILER [ARGUMENT...]
 *
 * The mounts are made where no other process sees them, and go when it does. */
#pragma once

#define JAILER_MODE "--jailer"
#define JAILER_END_OF_MOUNTS "--"

/* Makes the mounts at the front of `arguments`. Returns what follows, or NULL with errno set. */
char **jailer_mount_files(char **arguments);
