/* An image's paths and links mean what they say only under its own root, so work on them is done
 * there. No name in an archive can then lead out of it. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

/* Makes `folder` the root, and the current folder. */
bool jail_enter(const char *folder, struct error *err);

/* Goes back to the sandbox's root, and BUILD_FOLDER. Does nothing outside a jail. */
void jail_leave(void);

/* Starts one of the sandbox's own programs, outside any jail. `input` and `output` are descriptors
 * for it, or -1. Returns its pid, or -1. */
pid_t jail_spawn_outside(const char *const *argv, int input, int output, struct error *err);

/* Waits for a child, and gives its exit code, or 128 plus its signal. */
int jail_await(pid_t child);
