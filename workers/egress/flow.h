/* One TCP connection from a guest, as whatever carries its bytes sees it: the plain relay, or the
 * HTTP proxy in http/. The flow knows the sandbox, the policy and where the connection may lead. */
#pragma once

#include "common/policy/policy.h"
#include "effort.h"

struct flow;

/* Only the loop calls these, never a function of this header. */
struct carrier {
    /* There is a new policy, and the old one is freed. Before returning, judge each request in
     * flight again and end those now refused. It may call flow_end. */
    void (*on_policy)(void *context);
    /* There is allowance again, after flow_allowance gave none. */
    void (*on_allowance)(void *context);
    /* Reset the sockets, log what was in flight, and call flow_end, all before returning. */
    void (*on_cut)(void *context, const char *reason);
};

/* What a carrier is given. It is borrowed, except for the socket. */
struct handover {
    struct flow *flow;
    int fd;             /* the guest's, not blocking and not polled; the carrier closes it */
    struct bytes first; /* already read from it: the whole ClientHello, or the start of a request */
    bool is_tls;
    /* In lower case: the stand-in's name, or else the SNI or first Host, or else the address that
     * the guest dialled. Under TLS, both certificates are for this. It lasts as long as the flow.
     */
    const char *host;
    uint16_t port;
};

/* The carrier's first call. */
void flow_carry(struct flow *flow, const struct carrier *carrier, void *context);

/* Its last. Dials in progress are canceled, the flow is freed, and no callback follows. */
void flow_end(struct flow *flow);

/* Borrowed until the loop next runs. policy_binding has the authority and the secrets. */
const struct policy *flow_policy(const struct flow *flow);

/* Judges one request. `host` is its authority without port or brackets, or "" if it has none; one
 * that disagrees with the connection's is refused. A flow that is refused as a whole is handed over
 * too, so that its requests get a 403: then this refuses each. Returns verdict->allowed. */
bool flow_judge(struct flow *flow, const char *host, const char *method, const char *target,
                struct verdict *verdict);

/* policy_inject for an allowed request. `override` may be NULL. Without TLS it gives no headers. */
bool flow_inject(struct flow *flow, const char *method, const char *override, const char *target,
                 struct injection *injection, struct error *err);

/* `fd` is the callback's to close: connected to the origin, through any proxy, and not blocking.
 * On failure it is -1. */
typedef void (*dialled_fn)(void *context, int fd, const struct error *err);

struct dial;

/* Connects to where the flow leads. The result is valid until `done` is called. A flow's first
 * origin socket is paid for; each further one that is open at the same time counts as one of the
 * sandbox's connections, and past their limit the dial fails with ERR_RATE_LIMITED. */
struct dial *flow_dial(struct flow *flow, dialled_fn done, void *context);

/* `done` is not called. */
void flow_cancel_dial(struct flow *flow, struct dial *dial);

/* Call it on closing a socket from flow_dial, unless flow_end follows. */
void flow_origin_closed(struct flow *flow);

/* A request in flight has buffers of its own, so each but a flow's first counts as one of the
 * sandbox's connections too. Past their limit it fails with ERR_RATE_LIMITED. */
bool flow_open_stream(struct flow *flow, struct error *err);
void flow_stream_closed(struct flow *flow);

/* How much a request that begins now may have buffered each way: less as the sandbox has more. */
size_t flow_window(const struct flow *flow);

/* Its sandbox's. */
struct effort *flow_effort(const struct flow *flow);

/* How many bytes may be read now, from either side. After 0, stop reading until on_allowance. */
size_t flow_allowance(struct flow *flow);

enum flow_side {
    FROM_GUEST,
    FROM_ORIGIN,
};

/* Counts bytes that were read from either side, which also shows that the flow is not idle. */
void flow_charge(struct flow *flow, enum flow_side side, size_t size);

/* Adds to the sandbox's log. The sequence, address and port are filled in, and the name if it is
 * NULL; text is cut to size and made printable. */
void flow_log(struct flow *flow, const struct egress_entry *entry);
