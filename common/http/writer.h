/* Pieces of an HTTP/1 message, for either direction. */
#pragma once

#include "common/core/buffer.h"

/* The caller has checked the name and the value. */
void http_append_header(struct buffer *out, const char *name, const char *value);

/* No bytes make the last chunk, which ends the body. */
void http_append_chunk(struct buffer *out, struct bytes bytes);
