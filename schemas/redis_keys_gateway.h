/* The Redis keys that gateways write. Include redis_keys.h instead. */
#pragma once

/* Tenant, SHA-256 of the route and the key -> hash: fingerprint, uuid, claims. Kept for a day. */
#define KEY_IDEMPOTENCY "warren:idempotency:%s:%s"
