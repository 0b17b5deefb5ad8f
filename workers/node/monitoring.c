#include "monitoring.h"

#include "capacity.h"
#include "common/metrics/monitor.h"
#include "heartbeat.h"
#include "sandboxes/sandbox.h"
#include "survey.h"

static void collect(void)
{
    struct pool_status pools[POOLS_PER_NODE_MAX];
    size_t pool_count = pools_report(pools);
    uint64_t warm = 0;
    for (size_t i = 0; i < pool_count; i++) {
        warm += pools[i].ready;
    }
    uint64_t streams = 0;
    MAP_FOREACH(const struct sandbox, sandbox, &sandboxes) {
        streams += sandbox->splices.count;
    }
    METRIC_SET(warren_worker_sandboxes, .value = (double)capacity.promised.vms);
    METRIC_SET(warren_worker_pool_ready, .value = (double)warm);
    METRIC_SET(warren_worker_streams_open, .value = (double)streams);
    METRIC_SET(warren_worker_capacity_memory_bytes,
               .value = (double)(capacity.limit.memory_mib * MIB));
    METRIC_SET(warren_worker_used_memory_bytes,
               .value = (double)(capacity.promised.memory_mib * MIB));
    METRIC_SET(warren_worker_free_disk_bytes, .value = (double)(capacity.free_disk_mib * MIB));
}

/* It stays ready while brokers change, as its sandboxes still serve. */
static const char *find_obstacle(void)
{
    const char *problem = survey_problem();
    if (problem == NULL && !pools_are_ready(&problem) && problem == NULL) {
        problem = "the `base` template has yet to boot";
    }
    if (problem == NULL && !heartbeat_was_answered()) {
        problem = "no broker has answered yet";
    }
    return problem;
}

bool monitoring_start(struct error *err)
{
    static const struct monitor monitor = {"warren-worker", collect, find_obstacle};
    return monitor_start(&monitor, err);
}
