/* Encrypts what Redis must not reveal, with AES-256-GCM under the key in --secrets-key. */
#pragma once

#include "common/core/buffer.h"

/* Reads the key's file, if the setting names one. */
bool seal_setup(struct error *err);

/* Fails with ERR_PRECONDITION in a cluster that has no key. */
bool seal_check_key(struct error *err);

/* Appends the sealed text to `out`. It opens only for the same `purpose`, so that it cannot be
 * moved to another record. There must be a key. */
void seal_text(const char *purpose, const char *text, struct buffer *out);

/* The text, for free(). Fails if it was sealed under another key or for another purpose. */
char *seal_open(const char *purpose, struct bytes sealed, struct error *err);
