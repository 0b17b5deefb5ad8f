/*   judged ──▶ waiting for a connection ──▶ sent ──▶ replying ──▶ logged
 *                        ▲                    │
 *                        └────────────────────┘ if the origin cannot have acted on it
 *
 * The guest's body is read only while the origin has room for it. */
#include "request.h"

#include <string.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "outgoing.h"
#include "refusal.h"

enum {
    ATTEMPTS_MAX = 3,
    REPEATABLE_BODY_MAX = 64 * KIB,
    /* Not every server answers Expect. */
    CONTINUE_WAIT_MS = 1000,
};

static const char CREDENTIALS_RULE[] = "credentials";
static const char *const IDEMPOTENT_METHODS[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL};

static struct request *request_new(struct session *session, struct http_exchange *exchange)
{
    struct request *request = NEW(struct request);
    request->session = session;
    request->exchange = exchange;
    request->reply.exchange = exchange;
    request->asked = http_request_of(exchange);
    request->began_at = clock_unix_ms();
    TAILQ_INSERT_TAIL(&session->requests, request, link);
    return request;
}

/* All of it is the guest's words or our own, so it holds no secret. */
static void write_log(const struct request *request, int status, const char *reason)
{
    const struct http_request *asked = request->asked;
    const char *target = request->target != NULL ? request->target : asked->target;
    AUTO_FREE char *line = asked->method == NULL
                               ? NULL
                               : text_format("%s %s", asked->method, target != NULL ? target : "");
    request->session->has_logged = true;
    flow_log(request->session->flow,
             &(struct egress_entry){
                 .began_at = request->began_at,
                 .protocol = request->session->is_tls ? EGRESS_HTTPS : EGRESS_HTTP,
                 .request = line,
                 .status = (uint64_t)status,
                 .allowed = request->verdict.allowed,
                 .rule = request->verdict.rule,
                 .reason = reason,
                 .bytes_sent = request->body_size,
                 .bytes_received = request->reply.size,
                 .duration_ms = clock_unix_ms() - request->began_at,
             });
}

static void request_free(struct request *request)
{
    TAILQ_REMOVE(&request->session->requests, request, link);
    if (request->is_counted) {
        flow_stream_closed(request->session->flow);
    }
    origins_cancel(request->session->origins, &request->wait);
    http_call_free(request->call);
    timer_free(request->continue_timer);
    reply_free(&request->reply);
    buffer_free(&request->body);
    free(request->target);
    free(request);
}

void request_cut(struct request *request, const char *reason)
{
    write_log(request, http_status_of(request->exchange), reason);
    http_abort(request->exchange);
    request_free(request);
}

/* Tells the guest why, unless the origin's answer has begun. */
static void end_with(struct request *request, int status, const char *reason)
{
    if (http_status_of(request->exchange) != 0) {
        request_cut(request, reason);
        return;
    }
    const struct verdict *verdict = &request->verdict;
    write_log(request, status, reason);
    refusal_send(request->exchange, status, verdict->allowed ? NULL : verdict->rule, reason);
    request_free(request);
}

static void refuse(struct request *request, int status)
{
    end_with(request, status, request->verdict.reason);
}

static void refuse_for(struct request *request, const char *rule, const struct error *err)
{
    verdict_refuse(&request->verdict, rule, "%s", err->message);
    refuse(request,
           err->code == ERR_FORBIDDEN ? HTTP_STATUS_FORBIDDEN : HTTP_STATUS_SERVICE_UNAVAILABLE);
}

static void blame_origin(struct request *request, const struct error *err)
{
    const struct session *session = request->session;
    AUTO_FREE char *reason = text_format("%s:%d: %s", session->host, session->port, err->message);
    end_with(request, HTTP_STATUS_BAD_GATEWAY, reason);
}

static void pace_body(struct request *request)
{
    const struct http_call *call = request->call;
    if (call == NULL || call->is_full || request->continue_timer != NULL) {
        http_pause(request->exchange);
    } else {
        http_resume(request->exchange);
    }
}

static void stop_awaiting_continue(void *context)
{
    struct request *request = context;
    timer_free(TAKE(request->continue_timer));
    pace_body(request);
}

static bool may_repeat(const struct request *request)
{
    const struct http_call *call = request->call;
    return request->attempts < ATTEMPTS_MAX && request->body.size == request->body_size &&
           (call->was_refused ||
            (call->may_be_stale && text_is_one_of(request->asked->method, IDEMPOTENT_METHODS)));
}

static void on_unanswered(struct request *request)
{
    if (!may_repeat(request)) {
        blame_origin(request, &request->call->err);
        return;
    }
    http_call_free(TAKE(request->call));
    stop_awaiting_continue(request);
    origins_await(request->session->origins, &request->wait);
}

static void pass_reply_on(struct request *request)
{
    struct error err;
    buffer_free(&request->body);
    switch (reply_advance(&request->reply, request->call, &err)) {
    case REPLY_GOES_ON:
        stop_awaiting_continue(request);
        break;
    case REPLY_IS_WHOLE:
        write_log(request, http_status_of(request->exchange), NULL);
        http_finish(request->exchange);
        request_free(request);
        break;
    case REPLY_FAILED:
        blame_origin(request, &err);
        break;
    }
}

static void on_call_changed(void *context)
{
    struct request *request = context;
    if (request->call->has_head) {
        pass_reply_on(request);
    } else if (request->call->has_failed) {
        on_unanswered(request);
    } else if (request->call->was_told_to_continue) {
        stop_awaiting_continue(request);
    } else {
        pace_body(request);
    }
}

static void on_body(void *context, struct bytes bytes)
{
    struct request *request = context;
    request->body_size += bytes.size;
    if (request->body_size <= REPEATABLE_BODY_MAX && !request->call->has_head) {
        buffer_append(&request->body, bytes);
    }
    http_call_write(request->call, bytes);
    pace_body(request);
}

static void on_body_end(void *context)
{
    struct request *request = context;
    bool is_upgraded = http_status_of(request->exchange) == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (!request->body_ended || is_upgraded) {
        http_call_finish(request->call);
    }
    request->body_ended = true;
}

static void on_drain(void *context)
{
    struct request *request = context;
    request->reply.is_blocked = false;
    pass_reply_on(request);
}

static void on_gone(void *context)
{
    request_cut(context, "the client went away");
}

static void send_to(struct request *request, struct http_upstream *upstream)
{
    struct outgoing outgoing __attribute__((cleanup(outgoing_free))) = {0};
    struct error err;
    struct effort_span building = effort_begin(flow_effort(request->session->flow));
    bool is_built = outgoing_build(request->session, request->asked, request->target,
                                   &request->reply.mask, &outgoing, &err);
    effort_end(&building);
    if (!is_built) {
        refuse_for(request, CREDENTIALS_RULE, &err);
        return;
    }
    request->attempts++;
    request->call = http_call_start(upstream, &outgoing.request, on_call_changed, request, &err);
    if (request->call == NULL) {
        end_with(request, HTTP_STATUS_BAD_REQUEST, err.message);
        return;
    }
    http_call_write(request->call, buffer_bytes(&request->body));
    if (request->body_ended) {
        http_call_finish(request->call);
    } else if (outgoing.request.expects_continue) {
        request->continue_timer = timer_new(stop_awaiting_continue, request);
        timer_start(request->continue_timer, CONTINUE_WAIT_MS);
    }
    pace_body(request);
}

static void on_origin(void *context, struct http_upstream *upstream, const struct error *err)
{
    struct request *request = context;
    if (err == NULL) {
        send_to(request, upstream);
    } else if (err->code == ERR_FORBIDDEN) {
        refuse_for(request, "address", err);
    } else if (err->code == ERR_RATE_LIMITED) {
        refuse_for(request, "limit", err);
    } else {
        blame_origin(request, err);
    }
}

/* So that a request which cannot have its secrets opens no connection. */
static bool has_credentials(const struct request *request, struct error *err)
{
    struct injection injection __attribute__((cleanup(injection_free))) = {0};
    return flow_inject(request->session->flow, request->asked->method,
                       admission_override(request->asked), request->target, &injection, err);
}

static bool judge(struct request *request)
{
    return admission_judge(request->session, request->asked, request->target, &request->verdict);
}

void request_begin(struct session *session, struct http_exchange *exchange)
{
    static const struct http_handler handler = {on_body, on_body_end, on_drain, on_gone};
    struct request *request = request_new(session, exchange);
    const struct http_request *asked = request->asked;
    request->target = text_format("%s%s", asked->target[0] == '/' ? "" : "/", asked->target);
    struct error err;
    if (effort_is_overdrawn(flow_effort(session->flow))) {
        error_set(&err, ERR_RATE_LIMITED, "the sandbox has used its share of the gateway's CPU");
        refuse_for(request, "limit", &err);
        return;
    }
    if (!judge(request)) {
        refuse(request, HTTP_STATUS_FORBIDDEN);
        return;
    }
    if (!has_credentials(request, &err)) {
        refuse_for(request, CREDENTIALS_RULE, &err);
        return;
    }
    if (!flow_open_stream(session->flow, &err)) {
        refuse_for(request, "limit", &err);
        return;
    }
    request->is_counted = true;
    request->body_ended = asked->content_length == 0;
    request->wait = (struct origin_wait){
        .needs_http1 = outgoing_is_websocket(asked),
        .is_plain_http2 = asked->is_http2 && !session->is_tls,
        .done = on_origin,
        .context = request,
    };
    http_set_handler(exchange, &handler, request);
    origins_await(session->origins, &request->wait);
}

void request_refuse_malformed(struct session *session, struct http_exchange *exchange, int status,
                              const struct error *err)
{
    struct request *request = request_new(session, exchange);
    if (admission_refuses_tunnel(request->asked, &request->verdict)) {
        refuse(request, HTTP_STATUS_FORBIDDEN);
        return;
    }
    bool may_be_no_http = session->is_tls && !session->has_logged && request->asked->method == NULL;
    verdict_refuse(&request->verdict, INSPECTION_RULE, "%s%s", err->message,
                   may_be_no_http ? ". Inspected TLS carries only HTTP: for another protocol, "
                                    "exempt the host from inspection"
                                  : "");
    refuse(request, status);
}

void request_judge_again(struct request *request)
{
    if (!judge(request)) {
        refuse(request, HTTP_STATUS_FORBIDDEN);
    }
}
