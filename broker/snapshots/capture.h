/* The driver's steps for an operation that takes a snapshot. A stored sandbox is a snapshot
 * already, so for it the two in the middle are left out. */
#pragma once

#include "operations.h"

/* Whether the action is there for a snapshot's sake, rather than for a change of state. */
bool capture_is_wanted(enum sandbox_action action);

/* Checks what can be known beforehand, and gives the operation its snapshot's id. */
bool capture_prepare(const struct sandbox *sandbox, struct operation *operation, struct error *err);

/* For free(). `after` is the state that the sandbox is to be in. */
struct snapshot_order *capture_order_for(const struct operation_record *operation,
                                         enum sandbox_state after);

/* Records the worker's answer. */
void capture_record(const struct sandbox *sandbox, const struct operation_record *operation,
                    const struct snapshot_description *description);

/* Does with the snapshot what the operation took it for. */
void capture_use(struct sandbox *sandbox, struct operation *operation);
