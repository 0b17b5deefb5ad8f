#include "dial.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "tunnel.h"

enum {
    TIMEOUT_MS = 30000,
    NEXT_ADDRESS_MS = 4000, /* how long one is tried while there are others */
};

enum stage {
    STAGE_RESOLVING,
    STAGE_CONNECTING,
    STAGE_OPERATORS_PROXY,
    STAGE_SANDBOXS_PROXY,
    STAGE_OVER, /* with a socket or a failure */
};

struct dial {
    TAILQ_ENTRY(dial) link;
    struct flow *flow;
    enum stage stage;
    struct lookup_wait *lookup;
    struct resolution first_hop;
    uint16_t first_port;
    size_t tried;
    int fd;
    struct watch *watch;
    struct timer *deadline;
    struct tunnel tunnel;
    struct error err;
    struct task report;
    bool is_counted;
    dialled_fn done; /* NULL while it is early */
    task_fn on_news;
    void *context;
};

static struct egress_proxy *operators_proxy;
static bool operators_proxy_is_socks;

bool dials_start(struct error *err)
{
    if (text_is_empty(settings.egress_proxy)) {
        return !settings.egress_proxy_resolves ||
               error_set(err, ERR_INVALID, "--egress-proxy-resolves needs --egress-proxy");
    }
    operators_proxy = tunnel_parse_proxy(settings.egress_proxy, &operators_proxy_is_socks, err);
    return operators_proxy != NULL || error_wrap(err, "--egress-proxy");
}

static const struct egress_proxy *sandboxs_proxy(const struct flow *flow)
{
    const struct egress_proxy *proxy = &policy_binding(flow_policy(flow))->policy.proxy;
    return text_is_empty(proxy->host) ? NULL : proxy;
}

bool dial_may_use_proxy(const struct flow *flow, struct verdict *verdict)
{
    const struct egress_proxy *proxy = sandboxs_proxy(flow);
    if (proxy == NULL) {
        return true;
    }
    struct question lookup = {.name =
                                  policy_host_kind(proxy->host) == HOST_NAME ? proxy->host : NULL};
    struct question question = {
        .name = lookup.name,
        .address = flow->proxy.prefix_bits > 0 ? &flow->proxy : NULL,
        .port = (uint16_t)proxy->port,
        .traffic = TRAFFIC_OPAQUE,
    };
    struct verdict own;
    bool is_allowed =
        (lookup.name == NULL || policy_judge_ceilings(flow_policy(flow), &lookup, &own)) &&
        policy_judge_ceilings(flow_policy(flow), &question, &own);
    return is_allowed || verdict_refuse(verdict, own.rule, "the sandbox's proxy: %s", own.reason);
}

static void close_socket(struct dial *self)
{
    watch_free(TAKE(self->watch));
    socket_reset(descriptor_take(&self->fd));
}

void flow_origin_closed(struct flow *flow)
{
    if (--flow->origins > 0) {
        sandbox_release_connections(flow->sandbox, 1);
    }
}

void flow_cancel_dial(struct flow *flow, struct dial *dial)
{
    TAILQ_REMOVE(&flow->dials, dial, link);
    if (flow->early == dial) {
        flow->early = NULL;
    }
    if (dial->is_counted) {
        flow_origin_closed(flow);
    }
    close_socket(dial);
    resolver_cancel(dial->lookup);
    timer_free(dial->deadline);
    task_cancel(&dial->report);
    tunnel_free(&dial->tunnel);
    free(dial);
}

static void report(void *context)
{
    struct dial *self = context;
    watch_free(TAKE(self->watch));
    if (self->done == NULL) {
        if (self->on_news != NULL) {
            self->on_news(self->context);
        }
        return;
    }
    dialled_fn done = self->done;
    void *done_context = self->context;
    struct error err = self->err;
    int fd = descriptor_take(&self->fd);
    self->is_counted &= fd < 0; /* the count goes with the socket */
    flow_cancel_dial(self->flow, self);
    done(done_context, fd, fd < 0 ? &err : NULL);
}

/* self->err says why. */
static void fail(struct dial *self)
{
    close_socket(self);
    timer_stop(self->deadline);
    self->stage = STAGE_OVER;
    task_defer(&self->report, report, self);
}

static void succeed(struct dial *self)
{
    timer_stop(self->deadline);
    self->stage = STAGE_OVER;
    watch_set(self->watch, self->done == NULL ? WATCH_READ : 0);
    if (self->done != NULL) {
        task_defer(&self->report, report, self);
    }
}

static void ask_for_origin(struct dial *self, const struct egress_proxy *proxy, bool is_socks)
{
    const struct route *route = &self->flow->route;
    struct address_text address = address_text(&route->addresses[0]);
    tunnel_begin(&self->tunnel, proxy, is_socks,
                 route->address_count > 0 ? address.text : route->name, route->port);
}

/* The socket has reached one more hop. */
static void go_on(struct dial *self)
{
    const struct egress_proxy *own = sandboxs_proxy(self->flow);
    tunnel_free(&self->tunnel);
    if (self->stage == STAGE_CONNECTING && operators_proxy != NULL) {
        self->stage = STAGE_OPERATORS_PROXY;
        if (own == NULL) {
            ask_for_origin(self, operators_proxy, operators_proxy_is_socks);
        } else {
            tunnel_begin(&self->tunnel, operators_proxy, operators_proxy_is_socks,
                         address_text(&self->flow->proxy).text, (uint16_t)own->port);
        }
    } else if (self->stage != STAGE_SANDBOXS_PROXY && own != NULL) {
        self->stage = STAGE_SANDBOXS_PROXY;
        ask_for_origin(self, own, true);
    } else {
        succeed(self);
        return;
    }
    timer_start(self->deadline, TIMEOUT_MS);
    watch_set(self->watch, WATCH_WRITE);
}

static bool exchange_with_proxy(struct dial *self)
{
    struct tunnel *tunnel = &self->tunnel;
    while (tunnel->step != TUNNEL_OPEN) {
        uint8_t byte;
        bool is_sending = tunnel->output.size > 0;
        ssize_t size = is_sending ? send(self->fd, tunnel->output.data, tunnel->output.size, 0)
                                  : recv(self->fd, &byte, 1, 0);
        if (size < 0 && errno == EAGAIN) {
            watch_set(self->watch, is_sending ? WATCH_WRITE : WATCH_READ);
            return true;
        }
        if (size <= 0) {
            return error_set(&self->err, ERR_UPSTREAM, "the proxy closed the connection");
        }
        if (is_sending) {
            buffer_consume(&tunnel->output, (size_t)size);
        } else if (!tunnel_read(tunnel, byte, &self->err)) {
            return false;
        }
    }
    go_on(self);
    return true;
}

static void on_ready(void *context, int events);

/* `cause` is why the last address failed. */
static void try_next_address(struct dial *self, int cause)
{
    while (self->tried < self->first_hop.count) {
        close_socket(self);
        struct sockaddr_storage address;
        socklen_t size = address_of_network(&self->first_hop.addresses[self->tried++],
                                            self->first_port, &address);
        self->fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (self->fd >= 0 &&
            (connect(self->fd, (struct sockaddr *)&address, size) == 0 || errno == EINPROGRESS)) {
            self->stage = STAGE_CONNECTING;
            self->watch = watch_new(self->fd, on_ready, self);
            watch_set(self->watch, WATCH_WRITE);
            timer_start(self->deadline,
                        self->tried < self->first_hop.count ? NEXT_ADDRESS_MS : TIMEOUT_MS);
            return;
        }
        cause = cause != 0 ? cause : errno;
    }
    bool is_proxied = operators_proxy != NULL || sandboxs_proxy(self->flow) != NULL;
    error_set(&self->err, ERR_UPSTREAM, "cannot connect to the %s: %s",
              is_proxied ? "proxy" : "origin", strerror(cause));
    fail(self);
}

static void on_connected(struct dial *self)
{
    int cause = 0;
    getsockopt(self->fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof(cause)});
    if (cause != 0) {
        try_next_address(self, cause);
        return;
    }
    socket_send_promptly(self->fd);
    setsockopt(self->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    struct route *route = &self->flow->route;
    if (operators_proxy == NULL && sandboxs_proxy(self->flow) == NULL) {
        /* From here on it is the one that is logged, judged and dialled. */
        route->addresses[0] = self->first_hop.addresses[self->tried - 1];
        route->address_count = 1;
    }
    go_on(self);
}

static void on_ready(void *context, int events)
{
    struct dial *self = context;
    if (self->stage == STAGE_CONNECTING) {
        on_connected(self);
    } else if (self->stage == STAGE_OVER) {
        report(self);
    } else if (!exchange_with_proxy(self)) {
        fail(self);
    }
}

static void on_deadline(void *context)
{
    struct dial *self = context;
    if (self->stage == STAGE_CONNECTING) {
        try_next_address(self, ETIMEDOUT);
    } else {
        error_set(&self->err, ERR_UPSTREAM, "the proxy did not answer in time");
        fail(self);
    }
}

static bool has_found_proxy(struct dial *self, const struct resolution *result,
                            const struct error *err)
{
    self->lookup = NULL;
    if (err != NULL || result->count == 0) {
        error_set(&self->err, ERR_UPSTREAM, "cannot resolve the proxy: %s",
                  err != NULL ? err->message : "it has no address");
        fail(self);
        return false;
    }
    self->first_hop = *result;
    return true;
}

static void on_operators_proxy(void *context, const struct resolution *result,
                               const struct error *err)
{
    if (has_found_proxy(context, result, err)) {
        try_next_address(context, 0);
    }
}

static void find_proxy(struct dial *self, const struct egress_proxy *proxy, resolved_fn done)
{
    self->first_port = (uint16_t)proxy->port;
    self->lookup =
        resolver_ask(&self->flow->sandbox->lookups, proxy->host, RESOLVE_ALL_ADDRESSES, done, self);
}

static void connect_first_hop(struct dial *self)
{
    if (operators_proxy != NULL) {
        find_proxy(self, operators_proxy, on_operators_proxy);
    } else {
        try_next_address(self, 0);
    }
}

static void refuse(struct dial *self, const struct verdict *verdict)
{
    error_set(&self->err, ERR_FORBIDDEN, "%s", verdict->reason);
    fail(self);
}

static void on_sandboxs_proxy(void *context, const struct resolution *result,
                              const struct error *err)
{
    struct dial *self = context;
    if (!has_found_proxy(self, result, err)) {
        return;
    }
    struct verdict verdict;
    self->first_hop.count = 1;
    self->flow->proxy = result->addresses[0];
    if (route_may_dial(&self->flow->proxy, &verdict) && dial_may_use_proxy(self->flow, &verdict)) {
        connect_first_hop(self);
    } else {
        refuse(self, &verdict);
    }
}

static struct dial *begin(struct flow *flow)
{
    struct dial *self = NEW(struct dial);
    const struct route *route = &flow->route;
    struct verdict verdict = route->verdict;
    *self = (struct dial){.flow = flow, .fd = -1, .first_port = route->port};
    self->deadline = timer_new(on_deadline, self);
    self->first_hop.count = route->address_count;
    memcpy(self->first_hop.addresses, route->addresses, sizeof(route->addresses));
    TAILQ_INSERT_TAIL(&flow->dials, self, link);
    self->is_counted = flow->origins == 0 || sandbox_take_connection(flow->sandbox, &self->err);
    flow->origins += self->is_counted;
    if (!self->is_counted) {
        fail(self);
    } else if (!verdict.allowed || !dial_may_use_proxy(flow, &verdict)) {
        refuse(self, &verdict);
    } else if (route->failure != NULL) {
        self->err = *route->failure;
        fail(self);
    } else if (sandboxs_proxy(flow) != NULL) {
        find_proxy(self, sandboxs_proxy(flow), on_sandboxs_proxy);
    } else {
        connect_first_hop(self);
    }
    return self;
}

struct dial *flow_dial(struct flow *flow, dialled_fn done, void *context)
{
    struct dial *self = flow->early != NULL ? TAKE(flow->early) : begin(flow);
    self->done = done;
    self->context = context;
    if (self->stage == STAGE_OVER) {
        task_defer(&self->report, report, self);
    }
    return self;
}

void dial_early(struct flow *flow, task_fn on_news, void *context)
{
    flow->early = begin(flow);
    flow->early->on_news = on_news;
    flow->early->context = context;
}

void dial_forget_news(struct flow *flow)
{
    if (flow->early != NULL) {
        flow->early->on_news = NULL;
    }
}
