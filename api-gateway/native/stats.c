/* What a sandbox uses, under the names of SPACE's, which are a cgroup's. */
#include <inttypes.h>

#include "native.h"
#include "web/json.h"
#include "web/steps.h"

enum {
    CPU_PERIOD_US = 100000,
};

/* Guests have no network. */
static void add_network(json_t *view)
{
    static const char *const counters[] = {
        "network_tx_bytes",      "network_rx_bytes",       "tcp_active_connections",
        "tcp_total_connections", "tcp_denied_connections", "udp_active_mappings",
        "bytes_forwarded",
    };
    json_object_set_new(view, "net_gateway_reachable", json_false());
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        json_object_set_new(view, counters[i], json_integer(0));
    }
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
    add_network(view);
    request_reply(request, 200, view);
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
