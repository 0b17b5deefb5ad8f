/* A flow, as the daemon's own parts see it. flow.h is what its carriers see. */
#pragma once

#include "flow.h"
#include "route.h"

struct flow {
    TAILQ_ENTRY(flow) link;
    struct sandbox *sandbox;
    struct route route;
    struct address_text chosen;
    enum egress_protocol protocol;
    uint64_t began_at;
    bool is_logged;
    bool was_refused; /* as a whole, or one of its requests */

    const struct carrier *carrier;
    void *context;
    bool is_inspected; /* the HTTP proxy carries it */

    TAILQ_HEAD(, dial) dials; /* in progress */
    struct dial *early;   /* begun before the guest spoke, for the first flow_dial to take over */
    size_t origins;       /* sockets, and dials that will give one */
    size_t streams;       /* requests in flight */
    struct network proxy; /* the address of the sandbox's own, once it is resolved */

    struct timer *idle;
    uint64_t active_ms;
    bool awaits_allowance;
};

/* NULL, and logged, if the sandbox may have no more. A carrier takes it at once. */
struct flow *flow_new(struct sandbox *sandbox, const struct sockaddr_in *destination);

/* Whether its bytes may pass unread under the policy of the moment. */
bool flow_may_relay(const struct flow *flow, struct verdict *verdict);

bool flow_inspects(const struct flow *flow);
bool flow_is_on_web_port(const struct flow *flow);

/* For all of a sandbox's flows. */
void flows_judge_again(struct sandbox *sandbox);
void flows_cut(struct sandbox *sandbox, const char *reason);
void flows_on_refill(void *sandbox);
