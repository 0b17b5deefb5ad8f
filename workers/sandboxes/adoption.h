/* What becomes of the VMs that an earlier worker left in the state directory. These block. */
#pragma once

#include "common/core/error.h"

/* Makes sandboxes of those with a claim, failed ones if their VMM has gone, and removes the rest.
 */
bool adoption_run(struct error *err);

/* Ends and removes them all. */
bool adoption_tear_down(struct error *err);
