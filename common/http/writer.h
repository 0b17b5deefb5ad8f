/* Pieces of an HTTP/1 message, for either direction. */
#pragma once

#include "headers.h"

/* The caller has checked the name and the value. */
void http_append_header(struct buffer *out, const char *name, const char *value);

/* No bytes make the last chunk, which ends the body. */
void http_append_chunk(struct buffer *out, struct bytes bytes);

/* The last chunk, with trailers that the caller has checked. */
void http_append_last_chunk(struct buffer *out, const struct header_list *trailers);
