/* Idempotency keys. A key is bound to a request's fingerprint and to the ids chosen for it. A
 * repeat gets the same ids and runs again, which is safe because everything below takes ids from
 * its caller. A request that request_fail refuses with no effect gives its key back. */
#pragma once

#include "request.h"

struct idempotency {
    bool has_key;
    bool is_repeat;
    uint64_t age_ms; /* since the key was first seen */
    struct id uuid;
    const char *redis_key; /* NULL without a key */
    bool took_effect;      /* set it to keep the key bound though the request goes on to fail */
};

/* Sets request->idempotency, whether or not there is an Idempotency-Key; Redis is asked only if
 * there is. Fails with ERR_KEY_REUSED. The fingerprint covers the path and the JSON body. */
void with_idempotency(struct request *request, step_fn next);

/* The id for what the request makes: the same for each repeat. It lasts as long as the request. */
const char *idempotent_id(struct request *request, const char *prefix);
