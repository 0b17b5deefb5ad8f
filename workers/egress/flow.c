#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "dial.h"
#include "flow_state.h"
#include "sniff.h"

enum {
    ALLOWANCE_MAX = 256 * KIB, /* one turn of the loop, so that every flow gets its own */
    REFILL_MS = 20,
    SHARED_WINDOW = 8 * MIB,
    WINDOW_MIN = 64 * KIB, /* what HTTP/2 gives every stream unasked */
    WINDOW_MAX = MIB,
    WEB_PORT = 80,
    SECURE_WEB_PORT = 443,
};

static void check_idleness(void *context)
{
    struct flow *flow = context;
    uint64_t idle_ms = clock_steady_ms() - flow->active_ms;
    if (idle_ms >= flow->sandbox->limits.idle_ms) {
        flow->carrier->on_cut(flow->context, "it carried nothing for as long as the idle limit");
    } else {
        timer_start(flow->idle, flow->sandbox->limits.idle_ms - idle_ms);
    }
}

static void log_refusal(struct flow *flow)
{
    const struct verdict *verdict = &flow->route.verdict;
    struct egress_entry entry = {
        .protocol = flow->protocol, .rule = verdict->rule, .reason = verdict->reason};
    flow_log(flow, &entry);
}

struct flow *flow_new(struct sandbox *sandbox, const struct sockaddr_in *destination)
{
    AUTO_FREE struct flow *flow = NEW(struct flow);
    flow->sandbox = sandbox;
    flow->protocol = EGRESS_TCP;
    flow->began_at = clock_unix_ms();
    route_init(&flow->route, sandbox, destination);
    flow->chosen = address_text(&flow->route.chosen);
    sandbox->counters.connections++;
    struct error err;
    if (!sandbox_take_connection(sandbox, &err)) {
        verdict_refuse(&flow->route.verdict, "limit", "%s", err.message);
        log_refusal(flow);
        return NULL;
    }
    sandbox->counters.open_connections++;
    TAILQ_INIT(&flow->dials);
    TAILQ_INSERT_TAIL(&sandbox->flows, flow, link);
    flow->active_ms = clock_steady_ms();
    flow->idle = timer_new(check_idleness, flow);
    timer_start(flow->idle, sandbox->limits.idle_ms);
    return TAKE(flow);
}

void flow_carry(struct flow *flow, const struct carrier *carrier, void *context)
{
    flow->carrier = carrier;
    flow->context = context;
    flow->awaits_allowance = false; /* that was the last carrier's wait */
}

void flow_end(struct flow *flow)
{
    if (!flow->is_logged && flow->route.is_settled && !flow->route.verdict.allowed) {
        log_refusal(flow);
    }
    while (!TAILQ_EMPTY(&flow->dials)) {
        flow_cancel_dial(flow, TAILQ_FIRST(&flow->dials));
    }
    sandbox_release_connections(flow->sandbox, MAX(flow->origins, 1) + MAX(flow->streams, 1) - 1);
    TAILQ_REMOVE(&flow->sandbox->flows, flow, link);
    flow->sandbox->requests -= flow->streams;
    flow->sandbox->counters.open_connections--;
    timer_free(flow->idle);
    free(flow->route.failure);
    free(flow);
}

bool flow_open_stream(struct flow *flow, struct error *err)
{
    if (flow->streams > 0 && !sandbox_take_connection(flow->sandbox, err)) {
        return false;
    }
    flow->streams++;
    flow->sandbox->requests++;
    return true;
}

void flow_stream_closed(struct flow *flow)
{
    flow->sandbox->requests--;
    if (--flow->streams > 0) {
        sandbox_release_connections(flow->sandbox, 1);
    }
}

size_t flow_window(const struct flow *flow)
{
    size_t share = SHARED_WINDOW / MAX(flow->sandbox->requests, 1);
    return MIN(MAX(share, WINDOW_MIN), WINDOW_MAX);
}

struct effort *flow_effort(const struct flow *flow)
{
    return &flow->sandbox->effort;
}

const struct policy *flow_policy(const struct flow *flow)
{
    return flow->sandbox->policy;
}

static struct question ask_about_request(const struct flow *flow, const char *method,
                                         const char *target)
{
    struct question question = route_question(&flow->route);
    question.traffic = TRAFFIC_REQUEST;
    question.method = method;
    question.target = target;
    return question;
}

bool flow_judge(struct flow *flow, const char *host, const char *method, const char *target,
                struct verdict *verdict)
{
    CHARGE_EFFORT(flow_effort(flow));
    char name[HOST_NAME_SIZE_MAX + 1];
    host_normalise(bytes_of_text(host), name);
    struct question question = ask_about_request(flow, method, target);
    if (flow->route.is_by_name || flow->protocol == EGRESS_HTTPS) {
        if (!route_agrees(&flow->route, name, verdict)) {
            return false;
        }
    } else if (name[0] != '\0') {
        question.name = name;
    }
    return route_judge(&flow->route, flow_policy(flow), question, verdict);
}

bool flow_inject(struct flow *flow, const char *method, const char *override, const char *target,
                 struct injection *injection, struct error *err)
{
    CHARGE_EFFORT(flow_effort(flow));
    struct question question = ask_about_request(flow, method, target);
    question.override = override;
    return flow->protocol != EGRESS_HTTPS ||
           policy_inject(flow_policy(flow), &question, injection, err);
}

bool flow_inspects(const struct flow *flow)
{
    struct question question = route_question(&flow->route);
    return policy_inspects(flow_policy(flow), &question);
}

bool flow_is_on_web_port(const struct flow *flow)
{
    return flow->route.port == WEB_PORT || flow->route.port == SECURE_WEB_PORT;
}

bool flow_may_relay(const struct flow *flow, struct verdict *verdict)
{
    struct question question = route_question(&flow->route);
    question.traffic = TRAFFIC_OPAQUE;
    if (!route_judge(&flow->route, flow_policy(flow), question, verdict) ||
        !dial_may_use_proxy(flow, verdict)) {
        return false;
    }
    if (flow->protocol == EGRESS_TLS && flow_inspects(flow)) {
        return verdict_refuse(verdict, "inspection", "TLS to this host must be inspected");
    }
    if (flow->protocol == EGRESS_HTTP && flow->route.is_by_name &&
        policy_reads_requests(flow_policy(flow))) {
        return verdict_refuse(verdict, "inspection", "each HTTP request to this host must be read");
    }
    /* Web servers there may read requests into bytes that look like none. */
    if (flow->protocol == EGRESS_TCP && flow->route.is_by_name && flow_is_on_web_port(flow) &&
        flow_inspects(flow)) {
        return verdict_refuse(verdict, "inspection",
                              "only HTTP and TLS pass on this port, unless the host is exempt from "
                              "TLS interception");
    }
    return true;
}

size_t flow_allowance(struct flow *flow)
{
    struct sandbox *sandbox = flow->sandbox;
    int64_t balance = bucket_balance(&sandbox->bandwidth, clock_steady_ms());
    if (balance > 0 && !effort_is_spent(&sandbox->effort)) {
        return (size_t)MIN(balance, ALLOWANCE_MAX);
    }
    flow->awaits_allowance = true;
    if (!sandbox->awaits_refill) {
        sandbox->awaits_refill = true;
        timer_start(sandbox->refill, REFILL_MS);
    }
    return 0;
}

void flow_charge(struct flow *flow, enum flow_side side, size_t size)
{
    struct sandbox *sandbox = flow->sandbox;
    flow->active_ms = clock_steady_ms();
    sandbox_count_bytes(sandbox, side == FROM_GUEST, size);
    bucket_spend(&sandbox->bandwidth, size);
    /* It goes to the back, so that the next refill wakes the others first. */
    TAILQ_REMOVE(&sandbox->flows, flow, link);
    TAILQ_INSERT_TAIL(&sandbox->flows, flow, link);
}

void flow_log(struct flow *flow, const struct egress_entry *entry)
{
    const struct route *route = &flow->route;
    struct address_text address = flow->chosen;
    if (route->address_count > 0) {
        address = address_text(&route->addresses[0]);
    }
    struct egress_entry filled = *entry;
    filled.name = entry->name != NULL ? entry->name : route->name;
    filled.address = route->is_by_name && route->address_count == 0 ? "" : address.text;
    filled.port = route->port;
    flow->is_logged = true;
    if (!entry->allowed && !flow->was_refused) {
        flow->was_refused = true;
        flow->sandbox->counters.refused_connections++;
    }
    journal_log(&flow->sandbox->journal, &filled);
}

/* A visit may end its own flow or move it, and touches no other. */
static void visit_flows(struct sandbox *sandbox, void (*visit)(struct flow *flow))
{
    AUTO_FREE struct flow **flows = NEW_ARRAY(struct flow *, sandbox->connections + 1);
    size_t count = 0;
    struct flow *flow;
    TAILQ_FOREACH(flow, &sandbox->flows, link) {
        flows[count++] = flow;
    }
    for (size_t i = 0; i < count; i++) {
        visit(flows[i]);
    }
}

static void judge_again(struct flow *flow)
{
    struct route *route = &flow->route;
    struct verdict verdict;
    timer_start(flow->idle, 0);
    if (flow->is_inspected &&
        (!route_judge(route, flow_policy(flow), route_question(route), &verdict) ||
         !dial_may_use_proxy(flow, &verdict))) {
        route->verdict = verdict;
        flow->carrier->on_cut(flow->context, verdict.reason);
    } else {
        flow->carrier->on_policy(flow->context);
    }
}

void flows_judge_again(struct sandbox *sandbox)
{
    visit_flows(sandbox, judge_again);
}

void flows_cut(struct sandbox *sandbox, const char *reason)
{
    while (!TAILQ_EMPTY(&sandbox->flows)) {
        struct flow *flow = TAILQ_FIRST(&sandbox->flows);
        flow->carrier->on_cut(flow->context, reason);
    }
}

static void wake(struct flow *flow)
{
    if (flow->awaits_allowance) {
        flow->awaits_allowance = false;
        flow->carrier->on_allowance(flow->context);
    }
}

void flows_on_refill(void *sandbox)
{
    ((struct sandbox *)sandbox)->awaits_refill = false;
    visit_flows(sandbox, wake);
}
