/* The Range header. */
#pragma once

#include <stdint.h>

/* What to answer a GET with. */
struct http_range {
    int status; /* 200 for the whole, 206 for a part, or 416 for a part that is not there */
    uint64_t offset;
    uint64_t length;
    char content_range[72]; /* that header's value, or "" with 200 */
};

/* `header` may be NULL. As RFC 9110 allows, one that is malformed or asks for several ranges gets
 * the whole. */
struct http_range http_range_select(const char *header, uint64_t size);
