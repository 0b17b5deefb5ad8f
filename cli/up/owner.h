/* Which `warren up` is using a data directory. It holds a record lock on run/up.lock, which the
 * kernel drops however it ends, so the answer is never stale. */
#pragma once

#include <sys/types.h>

#include "common/core/error.h"

/* Returns the descriptor that makes this process the owner until it is closed, or -1. */
int owner_become(const char *data_dir, struct error *err);

/* 0 if there is none. The owner itself must not ask: closing the file would drop its lock. */
pid_t owner_find(const char *data_dir);
