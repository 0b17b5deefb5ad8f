/* Runs a command in a sandbox as if it ran here: stdin, output, signals and the exit status. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"
#include "common/host/id.h"

/* `command` is the API's body. These two report their own failures, and return the exit status. */
int launch_attached(const struct id *sandbox, const json_t *command, bool sandbox_is_new);

/* Leaves it running, and prints the id of the process, or of a sandbox that is new too. */
int launch_detached(const struct id *sandbox, const json_t *command, bool sandbox_is_new);

/* Signals the process's group. */
bool process_signal(const struct id *sandbox, const char *process, int number, struct error *err);
