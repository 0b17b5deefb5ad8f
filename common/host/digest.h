/* Digests and secrets, as 64 lower-case hex digits. */
#pragma once

#include "common/core/buffer.h"

struct digest {
    char hex[65];
};

struct digest digest_sha256(struct bytes bytes);
struct digest digest_hmac(struct bytes key, struct bytes bytes);
struct digest digest_random(void);

/* Whether the text, which may be NULL, has a digest's form. */
bool digest_is_valid(const char *text);

/* The SHA-256 of bytes that come in pieces. */
struct hasher;
struct hasher *hasher_new(void);
void hasher_add(struct hasher *hasher, struct bytes bytes);
struct digest hasher_finish(struct hasher *hasher);
void hasher_free(void *hasher);

/* Takes the same time wherever the two differ. */
bool secrets_equal(const char *left, const char *right);
