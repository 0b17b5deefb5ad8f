/* Overwrites secrets with as many asterisks, so that no length or offset changes. Pure.
 *
 * To catch a secret that is split between two pieces of a stream, the end of each piece is held
 * back. How much depends only on the secrets' lengths and on line ends, never on whether the bytes
 * begin a secret: a guest could otherwise have guesses echoed, and learn one byte at a time. */
#pragma once

#include "common/core/buffer.h"

enum {
    /* A shorter value would match innocent bytes too often. */
    MASKED_SIZE_MIN = 6,
};

/* Starts zeroed. */
struct mask {
    char **patterns;
    size_t count;
    size_t longest;
    struct buffer recent; /* the stream's latest bytes, as they came */
    struct buffer ready;  /* masked: what was last given out, and then what is held */
    size_t given;
};

/* Adds the value as it is, and as a URL, JSON and base64 would have it. */
void mask_add(struct mask *mask, const char *secret);

/* A masked copy of whole text, for the caller to free(). */
char *mask_text(const struct mask *mask, const char *text);

/* These two return the stream's next bytes, which last until the next call of either. */
struct bytes mask_feed(struct mask *mask, struct bytes bytes);

/* What was held back. If the stream goes on, the rest of a secret that began there is masked. */
struct bytes mask_release(struct mask *mask);

bool mask_is_holding(const struct mask *mask);

/* Wipes the secrets, and leaves it zeroed. */
void mask_free(struct mask *mask);
