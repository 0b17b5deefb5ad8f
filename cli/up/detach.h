/* `warren up --detach`. The start is watched as usual, and Ctrl-C ends it. The shell gets its
 * prompt back once the cluster serves. */
#pragma once

#include "common/core/error.h"

/* Within the data directory: what `warren up` itself says once it has detached. */
#define DETACHED_LOG "logs/up.log"

/* Forks, and returns in the child. The parent exits, with 0 at detach_finish, or else with the
 * child's status. Call it before any thread or loop exists. */
bool detach_begin(struct error *err);

/* Leaves the terminal, and lets the parent exit. */
bool detach_finish(const char *data_dir, struct error *err);
