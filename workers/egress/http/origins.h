/* A flow's connections to its origin. They are dialled when a request needs one, serve that flow's
 * later requests, and end with it, so no two sandboxes ever share one. */
#pragma once

#include "common/http/tls_proxy.h"
#include "common/http/upstream.h"
#include "flow.h"

struct origins;

/* A request's place in the queue. It lives in its owner's struct. */
struct origin_wait {
    bool needs_http1;
    bool is_plain_http2;
    /* With a connection that can take a call now, or else with NULL and why. */
    void (*done)(void *context, struct http_upstream *upstream, const struct error *err);
    void *context;

    bool is_queued;
    TAILQ_ENTRY(origin_wait) link;
};

/* With `tls`, the origin must prove that it is `host`, which is borrowed. */
struct origins *origins_new(struct flow *flow, struct tls_proxy *tls, const char *host,
                            struct http_meter meter);

/* No wait may be queued. */
void origins_free(struct origins *origins);

void origins_await(struct origins *origins, struct origin_wait *wait);

/* `done` is not called. Does nothing unless the wait is queued. */
void origins_cancel(struct origins *origins, struct origin_wait *wait);

/* The meter has allowance again. */
void origins_resume(struct origins *origins);
