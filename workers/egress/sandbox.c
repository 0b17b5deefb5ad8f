#include "sandbox.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/metrics/metrics.h"
#include "dns_server.h"
#include "flow_state.h"
#include "listener.h"

enum {
    WORKER_GRACE_MS = 60000,
    DESCRIPTORS_RESERVED = 64,
    DESCRIPTORS_PER_CONNECTION = 2,
    BANDWIDTH_BURSTS_PER_SECOND = 4,
    LOOKUP_BURST_SECONDS = 2,
};

static struct map sandboxes;
static size_t all_connections;
static struct egress_counters all_traffic;
static struct timer *grace;

struct sandbox *sandbox_find(const char *id, struct error *err)
{
    struct sandbox *sandbox = map_get(&sandboxes, id);
    if (sandbox == NULL) {
        error_set(err, ERR_NO_SANDBOX, "the egress gateway has no sandbox %s", id);
    }
    return sandbox;
}

static void set_limits(struct sandbox *sandbox)
{
    struct egress_limits most = {
        .connections = settings.egress_connections,
        .bytes_per_second = settings.egress_kib_per_second * KIB,
        .lookups_per_second = settings.egress_lookups_per_second,
        .idle_ms = settings.egress_idle_ms,
    };
    struct egress_limits limits = policy_limits(sandbox->policy, most);
    sandbox->limits = limits;
    bucket_set(&sandbox->bandwidth, limits.bytes_per_second,
               limits.bytes_per_second / BANDWIDTH_BURSTS_PER_SECOND, clock_steady_ms());
    bucket_set(&sandbox->lookups.rate, limits.lookups_per_second,
               limits.lookups_per_second * LOOKUP_BURST_SECONDS, clock_steady_ms());
}

static bool is_stale(const struct egress_binding *offered, const struct egress_binding *held)
{
    return offered->revision < held->revision ||
           (offered->revision == held->revision && offered->secrets_withheld);
}

static bool proxies_equal(const struct egress_proxy *left, const struct egress_proxy *right)
{
    return text_equal(left->host, right->host) && left->port == right->port;
}

bool sandbox_update(struct sandbox *sandbox, const struct egress_binding *binding,
                    struct error *err)
{
    const struct egress_binding *held = policy_binding(sandbox->policy);
    if (is_stale(binding, held)) {
        return true;
    }
    struct policy *policy = policy_new(binding, err);
    if (policy == NULL) {
        return false;
    }
    bool has_same_proxy = proxies_equal(&binding->policy.proxy, &held->policy.proxy);
    policy_free(sandbox->policy);
    sandbox->policy = policy;
    set_limits(sandbox);
    if (!has_same_proxy) {
        flows_cut(sandbox, "the sandbox's proxy has changed");
    }
    flows_judge_again(sandbox);
    return true;
}

static struct sandbox *create(const struct egress_order *order, int journal_fd, struct error *err)
{
    AUTO_FREE struct sandbox *sandbox = NEW(struct sandbox);
    if (!journal_open(&sandbox->journal, journal_fd, err)) {
        return NULL;
    }
    sandbox->policy = policy_new(&order->binding, err);
    if (sandbox->policy == NULL) {
        journal_close(&sandbox->journal);
        return NULL;
    }
    text_store(sandbox->id, sizeof(sandbox->id), order->sandbox_id);
    sandbox->counters.is_attached = true;
    set_limits(sandbox);
    effort_open(&sandbox->effort);
    stand_ins_open(&sandbox->stand_ins, &sandbox->journal);
    sandbox->refill = timer_new(flows_on_refill, sandbox);
    TAILQ_INIT(&sandbox->flows);
    map_put(&sandboxes, sandbox->id, sandbox);
    return TAKE(sandbox);
}

static void close_listeners(struct sandbox *sandbox)
{
    listener_close(TAKE(sandbox->listener));
    dns_socket_close(TAKE(sandbox->dns));
}

bool sandbox_attach(const struct egress_order *order, int *fds, struct error *err)
{
    struct sandbox *sandbox = map_get(&sandboxes, order->sandbox_id);
    if (sandbox == NULL) {
        sandbox = create(order, descriptor_take(&fds[ATTACHED_JOURNAL]), err);
    } else if (!sandbox_update(sandbox, &order->binding, err)) {
        return false;
    }
    if (sandbox == NULL) {
        return false;
    }
    stand_ins_import(&sandbox->stand_ins, &order->stand_ins);
    close_listeners(sandbox);
    sandbox->listener = listener_open(sandbox, descriptor_take(&fds[ATTACHED_TCP]));
    sandbox->dns = dns_socket_open(sandbox, descriptor_take(&fds[ATTACHED_UDP]));
    return true;
}

void sandbox_detach(struct sandbox *sandbox)
{
    close_listeners(sandbox);
    flows_cut(sandbox, "the sandbox has left this host");
    map_remove(&sandboxes, sandbox->id);
    resolver_share_close(&sandbox->lookups);
    timer_free(sandbox->refill);
    stand_ins_close(&sandbox->stand_ins);
    journal_close(&sandbox->journal);
    policy_free(sandbox->policy);
    free(sandbox);
}

static void detach_unclaimed(void *context)
{
    MAP_FOREACH(struct sandbox, sandbox, &sandboxes) {
        if (sandbox->listener == NULL) {
            sandbox_detach(sandbox);
        }
    }
}

void sandboxes_lose_worker(void)
{
    MAP_FOREACH(struct sandbox, sandbox, &sandboxes) {
        close_listeners(sandbox);
    }
    if (grace == NULL) {
        grace = timer_new(detach_unclaimed, NULL);
    }
    timer_start(grace, WORKER_GRACE_MS);
}

static size_t connections_left(void)
{
    static struct rlimit limit;
    if (limit.rlim_cur == 0) {
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    size_t used = DESCRIPTORS_RESERVED + map_count(&sandboxes) * ATTACHED_COUNT +
                  all_connections * DESCRIPTORS_PER_CONNECTION;
    return limit.rlim_cur > used ? (limit.rlim_cur - used) / DESCRIPTORS_PER_CONNECTION : 0;
}

bool sandbox_take_connection(struct sandbox *sandbox, struct error *err)
{
    if (sandbox->connections >= sandbox->limits.connections) {
        return error_set(err, ERR_RATE_LIMITED,
                         "the sandbox has its limit of %" PRIu64 " connections",
                         sandbox->limits.connections);
    }
    /* Nobody may hold more than is left, so however many are greedy, a newcomer finds room. */
    if (sandbox->connections >= connections_left()) {
        return error_set(err, ERR_RATE_LIMITED,
                         "the sandbox has its share of the host's connections");
    }
    sandbox->connections++;
    all_connections++;
    return true;
}

void sandbox_release_connections(struct sandbox *sandbox, size_t count)
{
    sandbox->connections -= count;
    all_connections -= count;
}

void sandbox_count_bytes(struct sandbox *sandbox, bool from_guest, size_t size)
{
    if (from_guest) {
        sandbox->counters.bytes_sent += size;
        all_traffic.bytes_sent += size;
    } else {
        sandbox->counters.bytes_received += size;
        all_traffic.bytes_received += size;
    }
}

void sandboxes_collect_metrics(void)
{
    METRIC_SET(warren_egress_sandboxes, .value = (double)map_count(&sandboxes));
    METRIC_SET(warren_egress_connections_open, .value = (double)all_connections);
    METRIC_SET(warren_egress_bytes_total, .value = (double)all_traffic.bytes_sent,
               .labels = {"sent"});
    METRIC_SET(warren_egress_bytes_total, .value = (double)all_traffic.bytes_received,
               .labels = {"received"});
}
