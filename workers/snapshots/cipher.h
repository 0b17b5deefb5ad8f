/* AES-256-GCM over the chunks of one object. A chunk's nonce is its position, so it opens only in
 * its own place. No I/O. */
#pragma once

#include "common/core/buffer.h"

enum {
    CIPHER_KEY_SIZE = 32,
    CIPHER_TAG_SIZE = 16,
};

struct cipher {
    uint8_t key[CIPHER_KEY_SIZE];
    uint64_t position;
};

/* Derives the object's key. `context` must never be used again to seal with this secret. */
void cipher_init(struct cipher *cipher, struct bytes secret, struct bytes context);

/* Each appends to `out`, and moves to the next chunk. */
void cipher_seal(struct cipher *cipher, struct bytes plain, struct buffer *out);
bool cipher_open(struct cipher *cipher, struct bytes sealed, struct buffer *out);
