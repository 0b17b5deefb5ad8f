#include "common/core/memory.h"
#include "upstream_driver.h"

enum {
    HANDSHAKE_TIMEOUT_MS = 30000,
    /* Under the minute after which many servers close, so that few requests meet that close. */
    IDLE_TIMEOUT_MS = 50000,
};

void upstream_tell_ready(struct http_upstream *upstream)
{
    if (!upstream->is_abandoned) {
        upstream->options.on_ready(upstream->options.context);
    }
}

void upstream_set_idle(struct http_upstream *upstream, bool is_idle)
{
    connection_set_idle(upstream->connection, is_idle);
    connection_set_deadline(upstream->connection, is_idle ? IDLE_TIMEOUT_MS : 0);
}

static void shake_hands(void *session)
{
    struct http_upstream *upstream = session;
    struct connection *connection = upstream->connection;
    if (connection->input_ended) {
        connection_close_now(connection);
        return;
    }
    if (connection->tls != NULL && !tls_is_established(connection->tls)) {
        return;
    }
    upstream->is_http2 = connection->tls != NULL ? tls_chose_http2(connection->tls)
                                                 : upstream->options.is_plain_http2;
    if (upstream->is_http2) {
        upstream_speak_http2(upstream);
    } else {
        upstream_speak_http1(upstream);
    }
    upstream_set_idle(upstream, true);
    connection_wake(connection);
    upstream_tell_ready(upstream);
}

static void on_handshake_late(void *session)
{
    struct http_upstream *upstream = session;
    upstream->has_timed_out = true;
    connection_close_now(upstream->connection);
}

static void on_handshake_abandoned(void *session)
{
}

static void explain_handshake(const struct http_upstream *upstream, struct error *err)
{
    const struct tls_session *tls = upstream->connection->tls;
    if (tls != NULL && tls_failure(tls) != NULL) {
        error_set(err, ERR_UPSTREAM, "TLS failed: %s", tls_failure(tls));
    } else if (upstream->has_timed_out) {
        error_set(err, ERR_UPSTREAM, "the TLS handshake took over %d ms", HANDSHAKE_TIMEOUT_MS);
    } else {
        error_set(err, ERR_UPSTREAM, "the server closed the connection before any request");
    }
}

static void on_closed(void *context, const struct connection *connection)
{
    AUTO_FREE struct http_upstream *upstream = context;
    if (!upstream->is_abandoned) {
        struct error err;
        explain_handshake(upstream, &err);
        upstream->options.on_closed(upstream->options.context,
                                    upstream->driver == NULL ? &err : NULL);
    }
}

struct http_upstream *http_upstream_open(const struct http_upstream_options *options)
{
    static const struct protocol greeting = {shake_hands, on_handshake_late,
                                             on_handshake_abandoned};
    struct http_upstream *upstream = NEW(struct http_upstream);
    upstream->options = *options;
    upstream->set.is_client = true;
    upstream->set.options.context = upstream;
    upstream->set.options.limits.idle_timeout_ms = IDLE_TIMEOUT_MS;
    upstream->set.meter = options->meter;
    upstream->set.on_closed = on_closed;
    upstream->connection = connection_open(&upstream->set, options->fd, "", options->tls);
    upstream->connection->protocol = &greeting;
    upstream->connection->session = upstream;
    connection_set_deadline(upstream->connection, HANDSHAKE_TIMEOUT_MS);
    connection_wake(upstream->connection);
    return upstream;
}

void http_upstream_close(struct http_upstream *upstream)
{
    upstream->is_abandoned = true;
    if (upstream->connection->is_idle) {
        connection_close_now(upstream->connection);
    } else {
        connection_reset(upstream->connection); /* so that the kernel sends no more of a request */
    }
}

void http_upstream_resume(struct http_upstream *upstream)
{
    connection_resume(upstream->connection);
}

bool http_upstream_can_call(const struct http_upstream *upstream)
{
    const struct connection *connection = upstream->connection;
    return upstream->driver != NULL && connection->state == CONNECTION_OPEN &&
           !connection->peer_closed && upstream->driver->can_call(connection->session);
}

bool http_upstream_is_http2(const struct http_upstream *upstream)
{
    return upstream->is_http2;
}

void call_changed(struct http_call *call)
{
    task_defer(&call->task, call->on_change, call->context);
}

void call_release(struct http_call *call, const struct error *err)
{
    if (!call->has_ended) {
        call->has_failed = true;
        call->err = *err;
    }
    call->driver = NULL;
    call->is_full = false;
    call_changed(call);
}

struct http_call *http_call_start(struct http_upstream *upstream,
                                  const struct http_client_request *request, task_fn on_change,
                                  void *context, struct error *err)
{
    if (!http_client_check(request, err)) {
        return NULL;
    }
    struct http_call *call = NEW(struct http_call);
    call->on_change = on_change;
    call->context = context;
    upstream_set_idle(upstream, false);
    upstream->driver->start(upstream->connection->session, call, request);
    connection_wake(upstream->connection);
    return call;
}

void http_call_write(struct http_call *call, struct bytes bytes)
{
    if (call->driver != NULL && bytes.size > 0) {
        call->driver->write(call->stream, bytes);
    }
}

void http_call_finish(struct http_call *call)
{
    if (call->driver != NULL) {
        call->driver->finish(call->stream);
    }
}

void http_call_consume(struct http_call *call, size_t size)
{
    buffer_consume(&call->body, size);
    if (call->driver != NULL && size > 0) {
        call->driver->consumed(call->stream, size);
    }
}

void http_call_free(struct http_call *call)
{
    if (call == NULL) {
        return;
    }
    if (call->driver != NULL) {
        call->driver->cancel(call->stream);
    }
    task_cancel(&call->task);
    http_head_free(&call->head);
    buffer_free(&call->body);
    header_list_free(&call->trailers);
    free(call);
}
