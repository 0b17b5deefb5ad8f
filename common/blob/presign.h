/* Presigned URLs, by AWS Signature Version 4. libcurl can only sign a request that it sends. Pure.
 */
#pragma once

#include "common/outbound/fetch.h"

struct presign_request {
    const char *method;
    const char *origin; /* scheme://host[:port] */
    const char *path;   /* encoded */
    const char *query;  /* encoded, sorted, and with lower-case names; or "" */
    uint64_t now_ms;
    uint64_t lifetime_seconds;
};

/* For free(). */
char *presign(const struct s3_keys *keys, const struct presign_request *request);

/* Escapes a value as a signed query must have it. For free(). */
char *presign_escape(const char *text);
