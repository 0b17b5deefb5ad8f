/* What a sandbox uses, under the names of SPACE's, which are a cgroup's. */
#include <inttypes.h>

#include "native.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    CPU_PERIOD_US = 100000,
    COUNTERS_TIMEOUT_MS = 5000,
};

/* The rest is worth having while the egress gateway is away, so a failure is only reported. */
static void on_counters(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    struct egress_counters counters = {0};
    if (err == NULL) {
        counters = ((const struct egress_log_page *)reply)->counters;
    }
    json_t *view = request->state;
    json_object_set_new(view, "net_gateway_reachable", json_boolean(counters.is_attached));
    json_object_set_new(view, "network_tx_bytes", json_of_number(counters.bytes_sent));
    json_object_set_new(view, "network_rx_bytes", json_of_number(counters.bytes_received));
    json_object_set_new(view, "tcp_active_connections", json_of_number(counters.open_connections));
    json_object_set_new(view, "tcp_total_connections", json_of_number(counters.connections));
    json_object_set_new(view, "tcp_denied_connections",
                        json_of_number(counters.refused_connections));
    json_object_set_new(view, "udp_active_mappings", json_integer(0)); /* no UDP is forwarded */
    json_object_set_new(view, "bytes_forwarded",
                        json_of_number(counters.bytes_sent + counters.bytes_received));
    request_reply(request, 200, view);
}

static void on_stats(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct guest_stats *stats = reply;
    uint64_t vcpus = request->sandbox->spec.vcpus;
    json_t *view = json_object();
    json_object_set_new(view, "sandbox_id", json_string(request->sandbox_id));
    json_object_set_new(view, "cpu_max",
                        json_sprintf("%" PRIu64 " %d", vcpus * CPU_PERIOD_US, CPU_PERIOD_US));
    json_object_set_new(view, "cpu_count", json_of_number(vcpus));
    json_object_set_new(view, "cpu_usage_usec", json_of_number(stats->cpu_used_us));
    json_object_set_new(view, "memory_max", json_of_number(stats->memory_total));
    json_object_set_new(view, "memory_current", json_of_number(stats->memory_used));
    json_object_set_new(view, "memory_cached", json_of_number(stats->memory_cached));
    json_object_set_new(view, "disk_max", json_of_number(stats->disk_total));
    json_object_set_new(view, "disk_current", json_of_number(stats->disk_used));
    json_object_set_new(view, "pids_max", json_of_number(stats->pids_max));
    json_object_set_new(view, "pids_current", json_of_number(stats->pids_current));
    request->state = view;
    /* The counters come with each page of the egress log, and this one lies past its end. */
    struct egress_log_query query = {
        .sandbox_id = request->sandbox_id, .after = UINT64_MAX, .limit = 1};
    stream_await(guest_open(request->guest, METHOD_EGRESS_LOG, &query), COUNTERS_TIMEOUT_MS,
                 on_counters, request);
}

static void ask_guest(struct request *request)
{
    request->guest->passive = true;
    guest_call(request->guest, METHOD_GET_STATS, &(struct nothing){}, on_stats, request);
}

static void handle_stats(struct request *request)
{
    request->use = USE_PASSIVE;
    with_guest(request, ask_guest);
}

const struct route native_stats_routes[] = {
    {"GET", SANDBOX_PATH "/stats", .handle = handle_stats},
    {0},
};
