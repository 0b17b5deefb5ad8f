/* A request that a server makes of itself on a client's behalf, with no connection. Its handler
 * sees an exchange like any other, from that client and for that host. */
#pragma once

#include "http.h"

enum {
    HTTP_INNER_RESPONSE_MAX = 64 * MIB,
};

/* All of it is copied. */
struct http_inner_request {
    const char *method;
    const char *target; /* an encoded path, with its query */
    const struct http_header *headers;
    size_t header_count;
    struct bytes body;
};

/* `body` is borrowed. A response of any status is no failure, but one that broke off is. */
typedef void (*http_inner_fn)(void *context, int status, struct bytes body,
                              const struct error *err);

struct http_inner;

/* The result lasts until `done` is called or it is canceled. It does not need `outer` to last. */
struct http_inner *http_inner_start(const struct http_exchange *outer,
                                    const struct http_inner_request *request, http_inner_fn done,
                                    void *context);

/* The handler hears that its client has gone, and `done` is never called. Takes NULL. */
void http_inner_cancel(struct http_inner *inner);
