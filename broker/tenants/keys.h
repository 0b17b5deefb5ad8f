/* API keys, known only by their hashes. Gateways read one from Redis for each request, so a key
 * stops working as soon as its revocation is answered. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"

bool keys_check_settings(struct error *err);

/* Reads them from Redis, after the tenants, and makes the first key what its setting says. */
void keys_load(task_fn done);

/* NULL if there is none. */
const struct api_key *key_find(const char *id);

/* Each key carries its tenant's rate limit, which saves gateways a second read. */
void keys_set_rate(const char *tenant, uint64_t requests_per_second);

/* The handlers of CALL_PUT_KEY, CALL_LIST_KEYS and CALL_REVOKE_KEY. */
void keys_serve_put(struct bus_exchange *exchange, const void *request);
void keys_serve_list(struct bus_exchange *exchange, const void *request);
void keys_serve_revoke(struct bus_exchange *exchange, const void *request);
