/* Moves a sandbox through the lifecycle: its operations one at a time, and its worker's reports.
 * Each of these functions frees a sandbox that ends up deleted. */
#pragma once

#include "sandboxes.h"

/* Carries on with the sandbox's operations, if it can. Safe to call at any time. */
void driver_advance(struct sandbox *sandbox);

/* Calls driver_advance after a while, in place of any earlier such wish. It frees nothing now. */
void driver_advance_in(struct sandbox *sandbox, uint64_t delay_ms);

/* What the worker says of it, unasked. A stale report is dropped. */
void driver_observe(struct sandbox *sandbox, const struct sandbox_status *status);

/* Its host is lost, so no order will be answered. */
void driver_abandon(struct sandbox *sandbox);
