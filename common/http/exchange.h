/* The protocols' side of an exchange. All that HTTP/1 and HTTP/2 have in common is in exchange.c,
 * and a driver puts the rest on the wire.
 *
 * A protocol holds an exchange until its driver's `finish` or `abort` is called, or until it calls
 * exchange_lose. The owner's callbacks may bring about the first two, so look again after each. */
#pragma once

#include "connection.h"
#include "head.h"

/* None of these may call the owner back. */
struct exchange_driver {
    /* The owner has paused or resumed the request's body. */
    void (*wake)(void *stream);
    /* Sends the exchange's response head. Status 101 is an upgrade. */
    void (*start)(void *stream);
    void (*send_continue)(void *stream);
    /* False if the writer should wait for exchange_drain. */
    bool (*write)(void *stream, struct bytes bytes);
    void (*finish)(void *stream);
    void (*abort)(void *stream);
};

/* What a deadline is for. */
enum exchange_wait {
    WAIT_OWNER, /* which has none */
    WAIT_IDLE,
    WAIT_HEAD,
    WAIT_BODY,
    WAIT_DUPLEX_BODY,
    WAIT_DISCARD,
    WAIT_HALF_CLOSED,
};

struct http_response_head {
    int status; /* 0 until it is started */
    struct header_list headers;
    struct header_list trailers;
    int64_t content_length; /* to declare, or HTTP_STREAMED for none */
    bool has_body;
    bool closes_connection;
};

struct http_exchange {
    struct http_request request;
    struct http_response_head response;
    bool paused;
    bool awaits_continue; /* the client holds its body back until it is asked */
    bool body_ended;      /* the owner has been told */
    bool awaits_drain;

    /* The rest is exchange.c's own. */
    const struct http_server_options *options;
    const struct exchange_driver *driver; /* NULL once the protocol has let go */
    void *stream;
    const struct http_handler *handler;
    void *context;
    struct http_head head;
    char *path;
    char *query;
    char *host;
    char *peer;
    uint64_t written;
    struct task task;
};

/* Takes `head`, leaving it zeroed. It may be empty if the exchange is only to be refused. */
struct http_exchange *exchange_new(const struct connection *connection, struct http_head *head,
                                   const struct exchange_driver *driver, void *stream);

/* For inner.c: one from the same client as `outer`. It takes `head`, whose target is a path. */
struct http_exchange *exchange_new_inner(const struct http_exchange *outer, struct http_head *head,
                                         const struct exchange_driver *driver, void *stream);

/* Hands the exchange to the server's owner, or refuses a request that makes no sense. */
void exchange_dispatch(struct http_exchange *exchange, const struct connection *connection);

/* Answers and finishes an exchange that has no owner, and has an HTTP/1 connection closed. */
void exchange_refuse(struct http_exchange *exchange, int status, const struct error *err);

/* Takes NULL, which wants none. */
bool exchange_wants_body(const struct http_exchange *exchange);
void exchange_give_body(struct http_exchange *exchange, struct bytes bytes);
void exchange_end_body(struct http_exchange *exchange);

/* There is room to write. Returns whether the owner was waiting for that. */
bool exchange_drain(struct http_exchange *exchange);

/* The client has gone. The protocol lets go, and the owner is told soon. Takes NULL. */
void exchange_lose(struct http_exchange *exchange);

enum exchange_wait exchange_present_wait(const struct http_exchange *exchange);

/* Zero for WAIT_OWNER. */
uint64_t exchange_timeout_ms(enum exchange_wait wait, const struct connection *connection);
