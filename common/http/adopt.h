/* Serves one connection that someone else accepted, as a proxy does. */
#pragma once

#include "http.h"
#include "tls.h"

struct http_adoption {
    int fd;                  /* taken */
    struct tls_session *tls; /* taken; NULL for plain HTTP */
    struct bytes received;   /* what has been read from the socket already */
    /* Of these, the callbacks, the context, is_proxy and the timeouts count. None has a default. */
    struct http_server_options options;
    /* Told of each read from the socket. Returns how many milliseconds to wait before the next. */
    uint64_t (*meter)(void *context, size_t received);
    /* The last call, though exchanges stay their owner's. `tls_failure` says why TLS broke off, or
     * is NULL. */
    void (*on_closed)(void *context, const char *tls_failure);
};

struct http_adopted;

/* It is freed after on_closed. No callback runs from inside either function. */
struct http_adopted *http_adopt(const struct http_adoption *adoption);

/* Resets the connection. */
void http_adopted_cut(struct http_adopted *adopted);
