/* The pools that tenants ask for. Each names a tag, and follows it when it moves. */
#pragma once

#include "common/core/loop.h"

void reservations_load(task_fn done);

/* Deals each pool's sandboxes out to the hosts that take work. */
void reservations_spread(void);

/* Removes the pools whose template or tag is gone. */
void reservations_drop_orphans(const char *tenant);
