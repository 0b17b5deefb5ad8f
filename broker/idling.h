/* Carries out rules/idle.h. */
#pragma once

#include "sandboxes.h"

/* For a sandbox without operations. Queues the one that is due and returns true, or sets the
 * sandbox's alarm for the next. */
bool idling_queue_due(struct sandbox *sandbox);
