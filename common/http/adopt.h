/* Serves one connection that someone else accepted, as a proxy does. */
#pragma once

#include "http.h"
#include "meter.h"
#include "tls.h"

struct http_adoption {
    int fd;                  /* taken */
    struct tls_session *tls; /* taken; NULL for plain HTTP */
    struct bytes received;   /* what has been read from the socket already */
    /* Of these, the callbacks, the context, is_proxy and the timeouts count. None has a default. */
    struct http_server_options options;
    struct http_meter meter;
    /* The last call, though exchanges stay their owner's. `tls_failure` says why TLS broke off, or
     * is NULL. */
    void (*on_closed)(void *context, const char *tls_failure);
};

struct http_adopted;

/* It is freed after on_closed. No callback runs from inside these functions. */
struct http_adopted *http_adopt(const struct http_adoption *adoption);

/* Its meter has allowance again. */
void http_adopted_resume(struct http_adopted *adopted);

/* Resets the connection. */
void http_adopted_cut(struct http_adopted *adopted);
