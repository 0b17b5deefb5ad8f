/* The client's end of one connection, in HTTP/1.1 or HTTP/2, for a proxy. It trusts nothing that it
 * reads, and sets no limit on how long the server may take to answer.
 *
 * A call's owner is told that something has changed, and looks. Whatever part of the response it
 * does not consume holds the server back. No callback runs from inside any of these functions. */
#pragma once

#include "client.h"
#include "common/core/loop.h"
#include "meter.h"
#include "tls.h"

struct http_upstream_options {
    int fd;                  /* connected, and taken */
    struct tls_session *tls; /* taken; NULL for plain HTTP */
    bool is_plain_http2;
    struct http_meter meter;
    /* It can take a call: its handshake is over, or an HTTP/1.1 call is. */
    void (*on_ready)(void *context);
    /* The last call. `err` is NULL unless it never became ready. */
    void (*on_closed)(void *context, const struct error *err);
    void *context;
};

struct http_upstream;

/* It is freed after on_closed, or by http_upstream_close, after which no callback runs. */
struct http_upstream *http_upstream_open(const struct http_upstream_options *options);
void http_upstream_close(struct http_upstream *upstream);

/* Its meter has allowance again. */
void http_upstream_resume(struct http_upstream *upstream);

bool http_upstream_can_call(const struct http_upstream *upstream);
bool http_upstream_is_http2(const struct http_upstream *upstream);

/* One request and its response. It outlives its connection. */
struct http_call {
    /* For the owner to read. */
    bool was_told_to_continue;
    bool has_head;
    struct http_head head;
    struct buffer body; /* what has arrived and is not yet consumed; after a 101, raw bytes */
    bool has_ended;     /* `body` holds the last of it, and the trailers are in */
    struct header_list trailers;
    bool has_failed; /* never together with has_ended */
    struct error err;
    bool was_refused;  /* the server says that it did nothing, so the request may be repeated */
    bool may_be_stale; /* the connection had served before, so its end may have crossed the request
                        */
    bool is_full;      /* write no more of the request until this changes */

    /* The rest is the connection's own. */
    const struct call_driver *driver; /* NULL once the connection has let go */
    void *stream;
    task_fn on_change;
    void *context;
    struct task task;
};

/* For when http_upstream_can_call. An upgrade needs HTTP/1.1. */
struct http_call *http_call_start(struct http_upstream *upstream,
                                  const struct http_client_request *request, task_fn on_change,
                                  void *context, struct error *err);

/* The request's body, and its end, which every request needs. After a 101 they are the raw bytes
 * and the end of our side. Both are ignored once the server has no use for them. */
void http_call_write(struct http_call *call, struct bytes bytes);
void http_call_finish(struct http_call *call);

void http_call_consume(struct http_call *call, size_t size);

/* Cancels it, if it is not over. Takes NULL. */
void http_call_free(struct http_call *call);
