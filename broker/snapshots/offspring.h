/* Sandboxes that begin as a snapshot: those created from one, and a fork's children. */
#pragma once

#include "operations.h"

/* As sandbox_create, but the spec's template may also be one of the tenant's snapshots. */
struct sandbox *offspring_create(const char *id, const char *tenant,
                                 const struct sandbox_spec *spec, struct error *err);

/* Creates the children, each with a create operation of its own, or notes why it cannot. The fork
 * stays first in the parent's queue until none of them is pending. */
void offspring_fork(const struct sandbox *parent, struct operation *fork,
                    const struct snapshot_record *snapshot);

/* A sandbox's create has ended. If it is a child, this tells its fork. */
void offspring_note_birth(const struct sandbox *sandbox, const struct error *err);

bool offspring_are_pending(const struct operation_record *fork);

/* Fails, as the first child did, if all of them did. */
bool offspring_check_any(const struct operation_record *fork, struct error *err);
