/* Bytes as text. Each function appends to `out`. */
#pragma once

#include "common/core/buffer.h"

void hex_encode(struct bytes bytes, struct buffer *out);

/* The standard alphabet, padded. */
void base64_encode(struct bytes bytes, struct buffer *out);

/* Takes only that form: no white space, and no missing padding. On failure it appends nothing. */
bool base64_decode(struct bytes text, struct buffer *out);

/* Copies UTF-8, with U+FFFD in place of each byte that is not. */
void utf8_repair(struct bytes bytes, struct buffer *out);
