/* One connection is dialled first. If it speaks HTTP/2 it takes every request; if HTTP/1.1, each
 * request that finds none free gets its own, up to a limit past which requests queue. */
#include "origins.h"

#include <unistd.h>

#include "common/core/memory.h"

enum {
    ORIGINS_MAX = 64,
};

struct origin {
    TAILQ_ENTRY(origin) link;
    struct origins *origins;
    bool offers_http2;
    bool is_plain_http2;
    struct dial *dial;              /* while it is dialled */
    struct http_upstream *upstream; /* from then on */
    bool is_ready;                  /* its handshake is over */
    bool was_usable;
};

struct origins {
    struct flow *flow;
    struct tls_proxy *tls;
    const char *host;
    struct http_meter meter;
    TAILQ_HEAD(, origin) all;
    size_t count;
    TAILQ_HEAD(, origin_wait) waits;
    size_t wait_count;
    bool speaks_http1; /* the latest connection did */
    bool is_saturated; /* the sandbox may open no more, so requests share those that it has */
    struct task task;
};

static void serve_waits(void *context);

static void look_again(struct origins *origins)
{
    task_defer(&origins->task, serve_waits, origins);
}

static void remove_origin(struct origin *origin)
{
    TAILQ_REMOVE(&origin->origins->all, origin, link);
    origin->origins->count--;
    look_again(origin->origins);
    free(origin);
}

static void remove_connected(struct origin *origin)
{
    origin->origins->is_saturated = false;
    flow_origin_closed(origin->origins->flow);
    remove_origin(origin);
}

static void fail_waits(struct origins *origins, const struct error *err)
{
    struct origin_wait *wait;
    while ((wait = TAILQ_FIRST(&origins->waits)) != NULL) {
        origins_cancel(origins, wait);
        wait->done(wait->context, NULL, err);
    }
}

static void on_ready(void *context)
{
    struct origin *origin = context;
    origin->is_ready = true;
    origin->origins->speaks_http1 = !http_upstream_is_http2(origin->upstream);
    look_again(origin->origins);
}

static void on_closed(void *context, const struct error *err)
{
    struct origin *origin = context;
    struct origins *origins = origin->origins;
    bool was_usable = origin->was_usable;
    remove_connected(origin);
    if (err != NULL) {
        fail_waits(origins, err);
    } else if (!was_usable) {
        struct error useless; /* to dial again might never end */
        error_set(&useless, ERR_UPSTREAM, "the server closed the connection before any request");
        fail_waits(origins, &useless);
    }
}

static void on_dial_failed(struct origin *origin, const struct error *err)
{
    struct origins *origins = origin->origins;
    remove_origin(origin);
    if (err->code == ERR_RATE_LIMITED && origins->speaks_http1 && origins->count > 0) {
        origins->is_saturated = true;
    } else {
        origins->is_saturated = false;
        fail_waits(origins, err);
    }
}

static void on_dialled(void *context, int fd, const struct error *dial_err)
{
    struct origin *origin = context;
    struct origins *origins = origin->origins;
    origin->dial = NULL;
    if (dial_err != NULL) {
        on_dial_failed(origin, dial_err);
        return;
    }
    struct error err;
    struct tls_session *tls = NULL;
    if (origins->tls != NULL) {
        tls = tls_proxy_connect(origins->tls, origins->host, origin->offers_http2, &err);
        if (tls == NULL) {
            close(fd);
            on_closed(origin, &err);
            return;
        }
    }
    origin->upstream = http_upstream_open(&(struct http_upstream_options){
        .fd = fd,
        .tls = tls,
        .is_plain_http2 = origin->is_plain_http2,
        .meter = origins->meter,
        .on_ready = on_ready,
        .on_closed = on_closed,
        .context = origin,
    });
}

static void dial_for(struct origins *origins, const struct origin_wait *wait)
{
    struct origin *origin = NEW(struct origin);
    origin->origins = origins;
    origin->offers_http2 = !wait->needs_http1;
    origin->is_plain_http2 = wait->is_plain_http2;
    TAILQ_INSERT_TAIL(&origins->all, origin, link);
    origins->count++;
    origin->dial = flow_dial(origins->flow, on_dialled, origin);
}

static bool can_serve(const struct origin *origin, const struct origin_wait *wait)
{
    return origin->is_ready && http_upstream_can_call(origin->upstream) &&
           !(wait->needs_http1 && http_upstream_is_http2(origin->upstream));
}

static void serve_waits(void *context)
{
    struct origins *origins = context;
    size_t coming = 0;
    struct origin *origin;
    TAILQ_FOREACH(origin, &origins->all, link) {
        coming += !origin->is_ready;
        origin->was_usable |= origin->is_ready && http_upstream_can_call(origin->upstream);
        struct origin_wait *wait;
        while ((wait = TAILQ_FIRST(&origins->waits)) != NULL && can_serve(origin, wait)) {
            origins_cancel(origins, wait);
            wait->done(wait->context, origin->upstream, NULL);
        }
    }
    const struct origin_wait *first = TAILQ_FIRST(&origins->waits);
    if (first == NULL) {
        return;
    }
    size_t wanted = origins->speaks_http1 ? origins->wait_count : 1;
    for (; coming < wanted && origins->count < ORIGINS_MAX && !origins->is_saturated; coming++) {
        dial_for(origins, first);
    }
}

struct origins *origins_new(struct flow *flow, struct tls_proxy *tls, const char *host,
                            struct http_meter meter)
{
    struct origins *origins = NEW(struct origins);
    origins->flow = flow;
    origins->tls = tls;
    origins->host = host;
    origins->meter = meter;
    TAILQ_INIT(&origins->all);
    TAILQ_INIT(&origins->waits);
    return origins;
}

void origins_free(struct origins *origins)
{
    struct origin *origin;
    TAILQ_FOREACH_SAFE(origin, &origins->all, link, next) {
        if (origin->dial != NULL) {
            flow_cancel_dial(origins->flow, origin->dial);
        } else {
            http_upstream_close(origin->upstream);
        }
        free(origin);
    }
    task_cancel(&origins->task);
    free(origins);
}

void origins_await(struct origins *origins, struct origin_wait *wait)
{
    wait->is_queued = true;
    TAILQ_INSERT_TAIL(&origins->waits, wait, link);
    origins->wait_count++;
    look_again(origins);
}

void origins_cancel(struct origins *origins, struct origin_wait *wait)
{
    if (wait->is_queued) {
        wait->is_queued = false;
        TAILQ_REMOVE(&origins->waits, wait, link);
        origins->wait_count--;
    }
}

void origins_resume(struct origins *origins)
{
    struct origin *origin;
    TAILQ_FOREACH(origin, &origins->all, link) {
        if (origin->upstream != NULL) {
            http_upstream_resume(origin->upstream);
        }
    }
}
