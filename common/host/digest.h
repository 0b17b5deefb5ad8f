/* Digests and secrets, as 64 lower-case hex digits. */
#pragma once

#include "common/core/buffer.h"

struct digest {
    char hex[65];
};

struct digest digest_sha256(struct bytes bytes);
struct digest digest_hmac(struct bytes key, struct bytes bytes);
struct digest digest_random(void);

/* Takes the same time wherever the two differ. */
bool secrets_equal(const char *left, const char *right);
