/* The protocols' side of an upstream connection and of its calls. */
#pragma once

#include "connection.h"
#include "upstream.h"

struct call_driver {
    void (*write)(void *stream, struct bytes bytes);
    void (*finish)(void *stream);
    void (*consumed)(void *stream, size_t size);
    void (*cancel)(void *stream);
};

struct upstream_driver {
    bool (*can_call)(const void *session);
    /* The request has been checked. Sets the call's driver and stream, or fails it. */
    void (*start)(void *session, struct http_call *call, const struct http_client_request *request);
};

struct http_upstream {
    struct connection_set set;
    struct connection *connection;
    struct http_upstream_options options;
    const struct upstream_driver *driver; /* NULL until the handshake is over */
    bool is_http2;
    bool is_abandoned; /* by its owner */
    bool has_timed_out;
};

/* Each takes over the connection, and sets the upstream's driver. */
void upstream_speak_http1(struct http_upstream *upstream);
void upstream_speak_http2(struct http_upstream *upstream);

void upstream_tell_ready(struct http_upstream *upstream);

/* With no call on it, a connection keeps no memory, and is closed after a while. */
void upstream_set_idle(struct http_upstream *upstream, bool is_idle);

void call_changed(struct http_call *call);

/* The connection lets go of the call. Unless its response has ended, it fails with `err`. */
void call_release(struct http_call *call, const struct error *err);
