/* Tenants' secrets. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"

/* Reads them from Redis. */
void vault_load(task_fn done);

/* The secret that a policy means by `name`, which may be a reference's. NULL if there is none. */
const struct secret_record *vault_resolve(const char *tenant, const char *name);

/* Its value, for free(). */
char *vault_open(const struct secret_record *secret, struct error *err);

/* The handlers of CALL_PUT_SECRET, CALL_FIND_SECRETS and CALL_DELETE_SECRET. */
void vault_serve_put(struct bus_exchange *exchange, const void *request);
void vault_serve_find(struct bus_exchange *exchange, const void *request);
void vault_serve_delete(struct bus_exchange *exchange, const void *request);
