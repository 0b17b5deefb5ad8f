#include "inspect.h"

#include <time.h>
#include <unistd.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "leaves.h"
#include "request.h"

enum {
    HEAD_TIMEOUT_MS = 60000,
    /* In effect never: the flow has an idle limit of its own, which the policy sets. */
    SILENCE_TIMEOUT_MS = 7 * 24 * 3600 * 1000,
};

static struct tls_proxy *tls;

bool inspect_start(struct error *err)
{
    tzset(); /* or the first date to be written would open a file */
    tls = tls_proxy_open(err);
    return tls != NULL;
}

static void log_unused(const struct session *session, const char *reason)
{
    flow_log(session->flow, &(struct egress_entry){
                                .began_at = session->began_at,
                                .protocol = session->is_tls ? EGRESS_HTTPS : EGRESS_HTTP,
                                .rule = INSPECTION_RULE,
                                .reason = reason,
                                .duration_ms = clock_unix_ms() - session->began_at,
                            });
}

static void end_flow(struct session *session, const char *reason)
{
    struct request *request;
    TAILQ_FOREACH_SAFE(request, &session->requests, link, next) {
        request_cut(request, reason);
    }
    origins_free(TAKE(session->origins));
    flow_end(TAKE(session->flow));
}

static void on_closed(void *context, const char *tls_failure)
{
    AUTO_FREE struct session *session = context;
    if (session->flow == NULL) {
        return;
    }
    if (session->is_tls && !session->has_logged && TAILQ_EMPTY(&session->requests)) {
        AUTO_FREE char *reason = text_format(
            "no HTTP request came over TLS (%s). If the client pins certificates, has its own "
            "list of authorities or does not speak HTTP, exempt the host from inspection",
            tls_failure != NULL ? tls_failure : "the client closed, or was silent");
        log_unused(session, reason);
    }
    end_flow(session, "the client closed the connection");
}

static void on_policy(void *context)
{
    struct session *session = context;
    struct request *request;
    TAILQ_FOREACH_SAFE(request, &session->requests, link, next) {
        request_judge_again(request);
    }
}

static void on_allowance(void *context)
{
    struct session *session = context;
    http_adopted_resume(session->guest);
    origins_resume(session->origins);
}

static void on_cut(void *context, const char *reason)
{
    struct session *session = context;
    http_adopted_cut(session->guest);
    end_flow(session, reason);
}

static void on_request(void *context, struct http_exchange *exchange)
{
    request_begin(context, exchange);
}

static void on_refused(void *context, struct http_exchange *exchange, int status,
                       const struct error *err)
{
    request_refuse_malformed(context, exchange, status, err);
}

static size_t allowance(void *flow)
{
    return flow_allowance(flow);
}

static size_t window(void *flow)
{
    return flow_window(flow);
}

static void charge_guest(void *flow, size_t size)
{
    flow_charge(flow, FROM_GUEST, size);
}

static void charge_origin(void *flow, size_t size)
{
    flow_charge(flow, FROM_ORIGIN, size);
}

static struct tls_session *accept_tls(const struct session *session, struct error *err)
{
    CHARGE_EFFORT(flow_effort(session->flow));
    const struct egress_binding *binding = policy_binding(flow_policy(session->flow));
    if (text_is_empty(binding->ca_certificate) || text_is_empty(binding->ca_key)) {
        error_set(
            err, ERR_UNAVAILABLE,
            "TLS cannot be inspected until the broker has sent this host the authority's key");
        return NULL;
    }
    const struct parsed_identity *leaf =
        leaves_get(binding->ca_certificate, binding->ca_key, session->host, err);
    return leaf == NULL ? NULL : tls_proxy_accept(tls, leaf, err);
}

void inspect_carry(const struct handover *handover)
{
    static const struct carrier carrier = {on_policy, on_allowance, on_cut};
    struct session *session = NEW(struct session);
    session->flow = handover->flow;
    session->host = handover->host;
    session->port = handover->port;
    session->is_tls = handover->is_tls;
    session->began_at = clock_unix_ms();
    TAILQ_INIT(&session->requests);
    flow_carry(session->flow, &carrier, session);

    struct error err;
    struct tls_session *guest_tls = session->is_tls ? accept_tls(session, &err) : NULL;
    if (session->is_tls && guest_tls == NULL) {
        log_unused(session, err.message);
        close(handover->fd);
        flow_end(session->flow);
        free(session);
        return;
    }
    struct http_meter meter = {allowance, charge_origin, window, session->flow};
    session->origins =
        origins_new(session->flow, session->is_tls ? tls : NULL, session->host, meter);
    session->guest = http_adopt(&(struct http_adoption){
        .fd = handover->fd,
        .tls = guest_tls,
        .received = handover->first,
        .options.on_request = on_request,
        .options.on_refused = on_refused,
        .options.context = session,
        .options.is_proxy = true,
        .options.limits.head_timeout_ms = HEAD_TIMEOUT_MS,
        .options.limits.body_timeout_ms = SILENCE_TIMEOUT_MS,
        .options.limits.idle_timeout_ms = SILENCE_TIMEOUT_MS,
        .meter = {allowance, charge_guest, window, session->flow},
        .on_closed = on_closed,
    });
}
