/* Header fields, as every version of HTTP and both directions have them. */
#pragma once

#include "common/core/buffer.h"

/* A body whose length is not known beforehand. */
#define HTTP_STREAMED (-1)

enum {
    HTTP_HEAD_SIZE_MAX = 64 * KIB,
    HTTP_HEADER_COUNT_MAX = 256,
};

struct http_header {
    const char *name; /* in lower case */
    const char *value;
};

/* Owns its names and values. Starts zeroed. */
struct header_list {
    struct http_header *items;
    size_t count;
};

/* Copies both, and puts the name in lower case. */
void header_list_add(struct header_list *list, struct bytes name, struct bytes value);
void header_list_free(struct header_list *list);

/* The first value under that lower-case name, or NULL. */
const char *header_list_get(const struct header_list *list, const char *name);
size_t header_list_count(const struct header_list *list, const char *name);

/* Whether any header of that name has `token` in its comma-separated list, in any case. */
bool header_list_has_token(const struct header_list *list, const char *name, const char *token);

/* Whether it may stand as a header's name or as a method. */
bool header_is_token(struct bytes text);

/* Whether it is free of the control characters that could end a header early. */
bool header_is_value(struct bytes text);

/* Whether a header of that lower-case name concerns only one connection or the framing on it. */
bool header_is_hop_by_hop(const char *name);

/* Without the spaces and tabs at either end. */
struct bytes header_trim(struct bytes text);
