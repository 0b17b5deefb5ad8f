#include "monitoring.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/metrics/monitor.h"
#include "store/store.h"
#include "summary.h"
#include "tenants/meters.h"

enum {
    MS_PER_SECOND = 1000,
};

static bool is_leading;

static void set_counts(enum metric metric, struct summary_count_list counts,
                       const char *(*name_of)(uint64_t kind))
{
    for (size_t i = 0; i < counts.count; i++) {
        const struct summary_count *each = &counts.items[i];
        metric_set(metric, &(struct metric_sample){(double)each->count, {name_of(each->kind)}});
    }
}

/* One that stands by says nothing of the cluster, so that a sum over all brokers is right. */
static void collect(void)
{
    METRIC_SET(warren_broker_leading, .value = is_leading);
    if (!is_leading) {
        return;
    }
    AUTO_FREE struct cluster_summary *summary = summary_take(NULL);
    set_counts(METRIC_warren_hosts, summary->hosts, host_condition_name);
    set_counts(METRIC_warren_sandboxes, summary->sandboxes, sandbox_state_name);
    METRIC_SET(warren_capacity_vcpus, .value = (double)summary->limits.vcpus);
    METRIC_SET(warren_capacity_memory_bytes, .value = (double)(summary->limits.memory_mib * MIB));
    METRIC_SET(warren_used_vcpus, .value = (double)summary->used.vcpus);
    METRIC_SET(warren_used_memory_bytes, .value = (double)(summary->used.memory_mib * MIB));
    METRIC_SET(warren_pool_ready, .value = (double)summary->pool_ready);
    METRIC_SET(warren_pool_target, .value = (double)summary->pool_target);
    METRIC_SET(warren_pool_hits_total, .value = (double)summary->pool_hits);
    METRIC_SET(warren_pool_misses_total, .value = (double)summary->pool_misses);
    METRIC_SET(warren_jobs_queued, .value = (double)summary->jobs_queued);
    METRIC_SET(warren_jobs_running, .value = (double)summary->jobs_running);
    METRIC_SET(warren_builds_queued, .value = (double)summary->builds_queued);
    METRIC_SET(warren_builds_running, .value = (double)summary->builds_running);
    meters_collect_metrics();
}

static const char *find_obstacle(void)
{
    return redis_is_connected(store_redis()) ? NULL : "Redis does not answer";
}

bool monitoring_start(struct error *err)
{
    static const struct monitor monitor = {"warren-broker", collect, find_obstacle};
    return monitor_start(&monitor, err);
}

void monitoring_lead(void)
{
    is_leading = true;
    /* A rate shows the first failure only if its counter was there before. */
    for (uint64_t reason = END_DELETED; reason <= END_GUEST_FAILED; reason++) {
        METRIC_ADD(warren_sandboxes_ended_total, .labels = {end_reason_name(reason)});
    }
}

const char *monitoring_request_id(const struct operation_record *operation)
{
    return text_is_empty(operation->request_id) ? operation->id : operation->request_id;
}

void monitoring_note_operation(const struct operation_record *operation)
{
    const char *action = sandbox_action_name(operation->action);
    const char *state = operation_state_name(operation->state);
    uint64_t span_ms = MAX(operation->completed_at, operation->created_at) - operation->created_at;
    METRIC_ADD(warren_operations_total, .value = 1, .labels = {action, state});
    METRIC_ADD(warren_operation_duration_seconds, .value = (double)span_ms / MS_PER_SECOND,
               .labels = {action});
    const char *why = operation->failure.message;
    log_for_request(LOG_LEVEL_INFO, monitoring_request_id(operation),
                    "%s of %s for %s %s in %" PRIu64 " ms%s%s", action, operation->sandbox_id,
                    operation->tenant, state, span_ms, text_is_empty(why) ? "" : ": ", why);
}
