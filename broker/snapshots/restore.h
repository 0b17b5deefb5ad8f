/* The driver's steps for an operation that restores a snapshot. */
#pragma once

#include "operations.h"

/* Settles which snapshot, and gives a stored sandbox room on a host. ERR_BUSY means that a host may
 * soon be able to take it: ask again. */
bool restore_prepare(struct sandbox *sandbox, struct operation *operation, struct error *err);

/* For free(). */
struct restore_order *restore_order_for(const struct sandbox_record *sandbox,
                                        const struct operation_record *operation,
                                        const struct start_order *start);

void restore_note_success(struct sandbox *sandbox, const struct operation_record *operation);
