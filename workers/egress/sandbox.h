/* A sandbox, as the egress gateway knows it: its policy, its listeners and its use of the limits.
 */
#pragma once

#include "common/policy/policy.h"
#include "effort.h"
#include "resolver.h"
#include "stand_ins.h"
#include "watch.h"

struct sandbox {
    char id[ID_MAX + 1];
    struct policy *policy;
    struct egress_limits limits;
    struct journal journal;
    struct stand_ins stand_ins;
    struct resolver_share lookups;
    struct bucket bandwidth;
    struct effort effort;
    struct timer *refill; /* wakes the flows that wait for either of those */
    bool awaits_refill;
    TAILQ_HEAD(, flow) flows;
    size_t connections;
    size_t requests; /* in flight, over all flows */
    struct egress_counters counters;

    /* Only while its worker is there. */
    struct listener *listener;
    struct dns_socket *dns;
};

/* The descriptors of EGRESS_ATTACH, in their order. */
enum {
    ATTACHED_TCP,
    ATTACHED_UDP,
    ATTACHED_JOURNAL,
    ATTACHED_COUNT,
};

/* Takes those of the descriptors that it keeps, leaving -1. */
bool sandbox_attach(const struct egress_order *order, int *fds, struct error *err);

/* Fails with ERR_NO_SANDBOX. */
struct sandbox *sandbox_find(const char *id, struct error *err);

/* By the time it returns, no connection that the binding forbids is open. */
bool sandbox_update(struct sandbox *sandbox, const struct egress_binding *binding,
                    struct error *err);

void sandbox_detach(struct sandbox *sandbox);

/* Closes every listener. Sandboxes that are not attached again soon are detached. */
void sandboxes_lose_worker(void);

/* Counts one more connection, or fails with ERR_RATE_LIMITED. */
bool sandbox_take_connection(struct sandbox *sandbox, struct error *err);
void sandbox_release_connections(struct sandbox *sandbox, size_t count);

void sandbox_count_bytes(struct sandbox *sandbox, bool from_guest, size_t size);

void sandboxes_collect_metrics(void);
