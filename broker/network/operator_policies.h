/* What operators define: profiles, which add to a sandbox's policy, and ceilings, which bound it.
 * A key's ceiling outlives the key, since it still binds the sandboxes that the key made. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"
#include "common/core/map.h"

/* Reads them from Redis. */
void operator_policies_load(task_fn done);

/* NULL if there is none. */
const struct operator_policy *operator_policy_find(enum operator_policy_kind kind,
                                                   const char *name);

/* By name. */
const struct map *operator_profiles(void);

/* The handlers of CALL_PUT_POLICY, CALL_FIND_POLICIES and CALL_DELETE_POLICY. */
void operator_policies_serve_put(struct bus_exchange *exchange, const void *request);
void operator_policies_serve_find(struct bus_exchange *exchange, const void *request);
void operator_policies_serve_delete(struct bus_exchange *exchange, const void *request);
