/* Tenants, and what their sandboxes add up to. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"
#include "common/core/map.h"

#define FIRST_TENANT "default"

/* Reads them from Redis, before any sandbox or key. */
void tenants_load(task_fn done);

/* Of struct tenant_status, by name. */
const struct map *tenants_all(void);

/* NULL if there is none. */
const struct tenant_record *tenant_find(const char *name);

/* Fails with ERR_QUOTA if one more such sandbox would pass a limit. */
bool tenant_check_quota(const char *name, const struct sandbox_spec *spec, struct error *err);

/* The same for `count` sandboxes with these sizes in all, were they the tenant's only ones. */
bool tenant_check_fit(const char *name, uint64_t count, const struct sandbox_spec *total,
                      struct error *err);

/* Whether one more such sandbox will be within the quota once the tenant's jobs have ended. */
bool tenant_fits_without_jobs(const char *name, const struct sandbox_spec *spec);

void tenant_reserve(const char *name, const struct sandbox_spec *spec);
void tenant_release(const char *name, const struct sandbox_spec *spec);

/* These count a sandbox from its create to its delete, on a host or not. The check fails with
 * ERR_QUOTA. */
bool tenant_check_total(const struct sandbox_record *sandbox, struct error *err);
void tenant_count_sandbox(const struct sandbox_record *sandbox);
void tenant_forget_sandbox(const struct sandbox_record *sandbox);

/* The handlers of CALL_PUT_TENANT and CALL_LIST_TENANTS. */
void tenants_serve_put(struct bus_exchange *exchange, const void *request);
void tenants_serve_list(struct bus_exchange *exchange, const void *request);
