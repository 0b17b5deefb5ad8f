/* Credential references: the ids by which SPACE's policies name secrets. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"

/* Reads them from Redis. */
void references_load(task_fn done);

/* The name of the secret, if `name` is a policy's name for a reference. Otherwise `name`. */
const char *reference_resolve(const char *tenant, const char *name);

/* The handlers of CALL_PUT_REFERENCE and CALL_DELETE_REFERENCE. */
void references_serve_put(struct bus_exchange *exchange, const void *request);
void references_serve_delete(struct bus_exchange *exchange, const void *request);
