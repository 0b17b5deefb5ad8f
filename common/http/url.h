/* Percent-encoding and queries. A returned `char *` is the caller's to free(). */
#pragma once

#include "common/core/buffer.h"

/* NULL if an escape is malformed or decodes to NUL. */
char *url_decode(struct bytes encoded, bool plus_is_space);

/* Escapes all but RFC 3986's unreserved characters. */
char *url_encode(const char *text);

struct url_parameter {
    char *name;
    char *value;
};

/* A decoded query. Starts zeroed. */
struct url_query {
    struct url_parameter *parameters;
    size_t count;
};

bool url_query_parse(const char *encoded, struct url_query *query, struct error *err);

/* The first value under that name, borrowed, or NULL. */
const char *url_query_get(const struct url_query *query, const char *name);

void url_query_free(struct url_query *query);
