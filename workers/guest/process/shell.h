/* Shells, in an image that may have none, or one whose profile forgets the image's PATH. */
#pragma once

#include "schemas/messages.h"

/* A login shell reads this script, which takes PATH back from that variable. */
#define SHELL_PATH_SCRIPT "/etc/profile.d/00-warren-path.sh"
#define SHELL_PATH_VARIABLE "WARREN_PATH"

/* A copy of `command`, for free(). If it names /bin/bash and there is none, /bin/sh stands in, and
 * for a missing /bin/sh, the BusyBox that every sandbox has. */
struct command *shell_substitute(const struct command *command);

/* Whether `command` should be given SHELL_PATH_VARIABLE. */
bool shell_needs_path(const struct command *command);
