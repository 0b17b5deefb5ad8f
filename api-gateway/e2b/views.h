/* Sandboxes as E2B's objects. Each function returns a new reference. */
#pragma once

#include "cluster/sandboxes.h"
#include "web/request.h"

/* E2B has two states. A sandbox is paused from when it is being saved until it runs again, and in
 * any other state than these it does not exist. */
#define E2B_RUNNING \
    (STATE_BIT(STATE_CREATING) | STATE_BIT(STATE_RUNNING) | STATE_BIT(STATE_PAUSING))
#define E2B_DISK_ONLY (STATE_BIT(STATE_STOPPING) | STATE_BIT(STATE_STOPPED))
#define E2B_AT_REST                                                                       \
    (STATE_BIT(STATE_PAUSED) | STATE_BIT(STATE_SUSPENDING) | STATE_BIT(STATE_SUSPENDED) | \
     E2B_DISK_ONLY)
#define E2B_PAUSED                                                          \
    (E2B_AT_REST | STATE_BIT(STATE_RESUMING) | STATE_BIT(STATE_RESTORING) | \
     STATE_BIT(STATE_STARTING))

bool e2b_state_is(const struct sandbox_record *sandbox, uint64_t states);

/* What a create or a connect answers: how to reach the sandbox. */
json_t *e2b_view_connection(struct request *request, const struct sandbox_record *sandbox);

json_t *e2b_view_listed(const struct sandbox_record *sandbox);
json_t *e2b_view_detail(struct request *request, const struct sandbox_record *sandbox);
