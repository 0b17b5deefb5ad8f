#include "opening.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "dial.h"
#include "http/inspect.h"
#include "relay.h"
#include "screen.h"

enum {
    READ_SIZE = 16 * KIB,
    /* How long a silent guest has to ask for a name or earn a 403, before it is just refused. */
    PATIENCE_MS = 1000,
    /* Clients speak first there, so only after this is the origin dialled on the off chance. */
    WEB_PATIENCE_MS = 10000,
};

struct opening {
    struct flow *flow;
    int fd;
    struct watch *watch;
    struct timer *patience;
    struct lookup_wait *lookup;
    struct buffer first;
    struct sniff sniff;
    bool is_known; /* the guest's first bytes will not be waited for any longer */
    bool is_overdue;
};

/* Leaves the socket open. */
static void opening_free(struct opening *self)
{
    dial_forget_news(self->flow);
    resolver_cancel(self->lookup);
    timer_free(self->patience);
    watch_free(self->watch);
    buffer_free(&self->first);
    free(self);
}

/* flow_end logs a refusal. */
static void abandon(void *context, const char *reason)
{
    struct opening *self = context;
    struct flow *flow = self->flow;
    int fd = self->fd;
    opening_free(self);
    socket_reset(fd);
    flow_end(flow);
}

static void refuse(struct opening *self, const struct verdict *verdict)
{
    static const uint8_t access_denied[] = {21, 3, 3, 0, 2, 2, 49}; /* a fatal TLS alert */
    self->flow->route.verdict = *verdict;
    if (self->sniff.kind == SNIFFED_TLS) {
        watch_free(TAKE(self->watch));
        send(self->fd, access_denied, sizeof(access_denied), 0);
        close(descriptor_take(&self->fd));
    }
    abandon(self, NULL);
}

static void drop_early_dial(struct flow *flow)
{
    if (flow->early != NULL) {
        flow_cancel_dial(flow, flow->early);
    }
}

static bool is_for_the_http_proxy(const struct opening *self, const struct verdict *verdict)
{
    const struct flow *flow = self->flow;
    const struct egress_binding *binding = policy_binding(flow_policy(flow));
    if (self->sniff.kind == SNIFFED_HTTP) {
        return !verdict->allowed || policy_reads_requests(flow_policy(flow));
    }
    if (self->sniff.kind != SNIFFED_TLS) {
        return false;
    }
    if (verdict->allowed) {
        return flow_inspects(flow);
    }
    /* Only to say why, and only where the guest expects the authority's certificate. */
    return flow->route.is_by_name && text_equal(self->sniff.host, flow->route.name) &&
           !text_is_empty(binding->ca_key) && binding->policy.inspection != INSPECT_NONE;
}

static void hand_over(struct opening *self)
{
    struct flow *flow = self->flow;
    struct route *route = &flow->route;
    struct verdict verdict;
    bool is_tls = self->sniff.kind == SNIFFED_TLS;
    if (is_tls || self->sniff.kind == SNIFFED_HTTP) {
        flow->protocol = is_tls ? EGRESS_TLS : EGRESS_HTTP;
    }
    if (!route_judge(route, flow_policy(flow), route_question(route), &verdict)) {
        drop_early_dial(flow);
    }
    route->verdict = verdict;
    flow->is_inspected = is_for_the_http_proxy(self, &verdict);
    if (!flow->is_inspected &&
        (!flow_may_relay(flow, &verdict) || !screen_opening(flow, &self->sniff, &verdict))) {
        refuse(self, &verdict);
        return;
    }
    AUTO_BUFFER first = self->first;
    struct sniff sniff = self->sniff;
    struct handover handover = {
        .flow = flow,
        .fd = self->fd,
        .first = buffer_bytes(&first),
        .is_tls = is_tls,
        .host = route->name[0] != '\0' ? route->name : flow->chosen.text,
        .port = route->port,
    };
    self->first = (struct buffer){0};
    opening_free(self);
    if (flow->is_inspected) {
        flow->protocol = is_tls ? EGRESS_HTTPS : EGRESS_HTTP;
        inspect_carry(&handover);
    } else {
        route->verdict = verdict;
        relay_carry(&handover, &sniff);
    }
}

static void advance(void *context);

static void on_resolved(void *context, const struct resolution *result, const struct error *err)
{
    struct opening *self = context;
    self->lookup = NULL;
    route_resolve(&self->flow->route, flow_policy(self->flow), result, err);
    advance(self);
}

static void on_origin_news(void *context)
{
    struct opening *self = context;
    self->is_known = true;
    advance(self);
}

static void advance(void *context)
{
    struct opening *self = context;
    struct flow *flow = self->flow;
    bool is_web = flow_is_on_web_port(flow);
    if (is_web && !self->is_known && !self->is_overdue) {
        return;
    }
    if (!route_settle(&flow->route, flow_policy(flow))) {
        if (self->lookup == NULL) {
            self->lookup = resolver_ask(&flow->sandbox->lookups, flow->route.name,
                                        RESOLVE_ALL_ADDRESSES, on_resolved, self);
        }
        return;
    }
    struct verdict verdict;
    if (self->is_known) {
        hand_over(self);
    } else if (!flow_may_relay(flow, &verdict)) {
        drop_early_dial(flow);
        if (self->is_overdue && self->first.size == 0 && !flow->route.verdict.allowed) {
            refuse(self, &verdict);
        }
    } else if (flow->early == NULL) {
        dial_early(flow, on_origin_news, self);
    }
}

static void on_overdue(void *context)
{
    ((struct opening *)context)->is_overdue = true;
    advance(context);
}

static void take_first_bytes(struct opening *self, bool has_ended)
{
    struct flow *flow = self->flow;
    struct effort_span sniffing = effort_begin(flow_effort(flow));
    sniff_bytes(buffer_bytes(&self->first), &self->sniff);
    effort_end(&sniffing);
    bool must_be_web = flow_is_on_web_port(flow) && policy_reads_requests(flow_policy(flow));
    if (!has_ended &&
        (self->sniff.kind == SNIFFED_PART || (self->sniff.kind == SNIFFED_TEXT && must_be_web))) {
        return;
    }
    self->is_known = true;
    watch_set(self->watch, 0);
    dial_forget_news(flow);
    if (self->sniff.kind == SNIFFED_TLS || self->sniff.kind == SNIFFED_HTTP) {
        route_claim(&flow->route, flow_policy(flow), self->sniff.host);
    }
    if (!flow->route.is_settled) {
        drop_early_dial(flow);
    }
    advance(self);
}

static void on_readable(void *context, int events)
{
    struct opening *self = context;
    if (flow_allowance(self->flow) == 0) {
        watch_set(self->watch, 0);
        return;
    }
    size_t room = MIN(READ_SIZE, SNIFF_SIZE_MAX - self->first.size);
    ssize_t size = recv(self->fd, buffer_reserve(&self->first, room), room, 0);
    if (size < 0) {
        if (errno != EAGAIN) {
            abandon(self, NULL);
        }
        return;
    }
    self->first.size += (size_t)size;
    flow_charge(self->flow, FROM_GUEST, (size_t)size);
    take_first_bytes(self, size == 0);
}

/* It reads at once, before other flows take the allowance. */
static void on_allowance(void *context)
{
    struct opening *self = context;
    if (!self->is_known) {
        watch_set(self->watch, WATCH_READ);
        on_readable(self, WATCH_READ);
    }
}

void opening_start(struct flow *flow, int fd)
{
    static const struct carrier carrier = {advance, on_allowance, abandon};
    struct opening *self = NEW(struct opening);
    self->flow = flow;
    self->fd = fd;
    self->watch = watch_new(fd, on_readable, self);
    self->patience = timer_new(on_overdue, self);
    flow_carry(flow, &carrier, self);
    watch_set(self->watch, WATCH_READ);
    timer_start(self->patience, flow_is_on_web_port(flow) ? WEB_PATIENCE_MS : PATIENCE_MS);
    advance(self);
}
