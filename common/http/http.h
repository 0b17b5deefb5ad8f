/* The HTTP server: one interface over every version of the protocol.
 *
 * Back-pressure works as on a stream. A write always takes its bytes; when it returns false, stop
 * your source until on_drain. When your own sink is full, pause the request's body.
 *
 * Ownership. An exchange and its request stay valid until the owner calls http_finish or
 * http_abort, exactly once, even if the client has gone. No callback runs after that, or from
 * inside any of these functions. */
#pragma once

#include "common/core/buffer.h"
#include "headers.h"

struct http_request {
    const char *method;
    const char *target; /* as it was sent, but for the scheme and host of a whole URL */
    const char *path;   /* still percent-encoded; it begins with '/' */
    const char *query;  /* likewise, without the '?'; "" if there is none */
    const char *host;   /* Host or :authority, with its port */
    const char *peer;   /* the client's IP address */
    const struct http_header *headers;
    size_t header_count;
    int64_t content_length; /* or HTTP_STREAMED */
    bool secure;
    bool is_http2;
    bool wants_upgrade;
};

struct http_exchange;

/* Any of these may be NULL. */
struct http_handler {
    void (*on_body)(void *context, struct bytes bytes);
    /* The body is complete, or there is none. */
    void (*on_body_end)(void *context);
    void (*on_drain)(void *context);
    /* The client has gone, or its body broke off. Later writes are discarded, and return false. */
    void (*on_gone)(void *context);
};

/* Zero means the default, which server.c names. */
struct http_limits {
    uint64_t head_timeout_ms; /* for a whole request head to arrive */
    uint64_t body_timeout_ms; /* for the next byte of a body that is wanted */
    uint64_t idle_timeout_ms; /* between requests */
    size_t max_connections;
    size_t max_held; /* memory for unfinished heads, and finished responses that are unread */
};

struct http_server_options {
    const char *listen; /* HOST:PORT, or [IPV6]:PORT; port 0 picks a free one */
    /* The headers have arrived, and the exchange is yours. Its body waits, paused, for
     * http_resume, which also answers `Expect: 100-continue`. */
    void (*on_request)(void *context, struct http_exchange *exchange);
    /* Words the JSON body of a refusal that the server makes itself, such as of malformed HTTP. */
    void (*describe_refusal)(const struct error *err, struct buffer *json);
    /* In its place: answers such an exchange, whose request may lack any part. */
    void (*on_refused)(void *context, struct http_exchange *exchange, int status,
                       const struct error *err);
    void *context;
    /* A proxy's clients are not ours. Without TLS, they may speak HTTP/2 unasked, or end their side
     * and then wait for a slow answer. */
    bool is_proxy;
    /* PEM files, for HTTPS; NULL or "" for plain HTTP. They are read again when they change. */
    const char *tls_certificate; /* with its chain */
    const char *tls_key;
    struct http_limits limits;
};

struct http_server;

/* It serves for the rest of the process's life. */
struct http_server *http_server_open(const struct http_server_options *options, struct error *err);
uint16_t http_server_port(const struct http_server *server);

/* How many more connections it could take, if all that are idle or slow gave way. SIZE_MAX until
 * that is less than a quarter of its limit. */
size_t http_server_scarce_room(const struct http_server *server);

const struct http_request *http_request_of(const struct http_exchange *exchange);

/* The first header of that lower-case name, or NULL. */
const char *http_header(const struct http_request *request, const char *name);

/* `handler` is borrowed while the exchange lives, and may be replaced at any time. If the client
 * has already gone, the new handler is told too. */
void http_set_handler(struct http_exchange *exchange, const struct http_handler *handler,
                      void *context);
void http_pause(struct http_exchange *exchange);
void http_resume(struct http_exchange *exchange);

/* Before http_start. A name or value that could split the response is dropped. The server
 * frames the body and manages the connection itself, so it leaves out headers about those. */
void http_add_header(struct http_exchange *exchange, const char *name, const char *value);

/* Sends the status and the headers, and frames the body, which HEAD leaves out. */
void http_start(struct http_exchange *exchange, int status, int64_t content_length);
bool http_write(struct http_exchange *exchange, struct bytes bytes);

/* Before http_finish. HTTP/1 sends trailers only after a body of unknown length. */
void http_add_trailer(struct http_exchange *exchange, const char *name, const char *value);

/* What was answered, or 0 so far. */
int http_status_of(const struct http_exchange *exchange);

/* For a request that wants_upgrade: answers 101 with the headers added so far. From then on,
 * on_body and http_write carry the connection's raw bytes, and on_body_end is the end of the
 * client's. A paused exchange stays paused. */
void http_upgrade(struct http_exchange *exchange);

/* Ends the response once all that was written has been sent. One that is shorter than its
 * declared length is broken off instead. */
void http_finish(struct http_exchange *exchange);

/* Breaks the response off, so that the client cannot take it for complete. */
void http_abort(struct http_exchange *exchange);

/* Hangs up on the client. The exchange stays its owner's, who hears that the client has gone. */
void http_dismiss(struct http_exchange *exchange);
