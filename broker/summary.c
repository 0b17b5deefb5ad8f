#include "summary.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "jobs/lanes.h"
#include "sandboxes.h"
#include "templates/builds.h"
#include "tenants/tenants.h"

enum {
    KINDS_MAX = 64,
};

static uint64_t pool_hits;
static uint64_t pool_misses;

void summary_note_claim(bool was_warm)
{
    pool_hits += was_warm;
    pool_misses += !was_warm;
}

static bool covers(const char *wanted, const char *tenant)
{
    return text_is_empty(wanted) || text_equal(wanted, tenant);
}

static enum host_condition condition_of(const struct node *node)
{
    if (!node->connected) {
        return HOST_AWAY;
    }
    if (node->record->cordoned || node->record->draining || node->evacuating) {
        return HOST_CORDONED;
    }
    if (!text_is_empty(node->problem)) {
        return HOST_UNFIT;
    }
    return node->ready && node->reconciled ? HOST_READY : HOST_STARTING;
}

static void add_ready_host(struct cluster_summary *summary, const struct host *host)
{
    summary->limits.sandboxes += host->info->max_sandboxes;
    summary->limits.vcpus += host->info->vcpus;
    summary->limits.memory_mib += host->info->memory_mib;
    summary->used.sandboxes += host->sandboxes;
    summary->used.vcpus += host->used_vcpus;
    summary->used.memory_mib += host->used_memory_mib;
    for (size_t i = 0; i < host->pools.count; i++) {
        summary->pool_ready += host->pools.items[i].ready;
        summary->pool_target += host->pools.items[i].target;
    }
}

static void add_work(struct cluster_summary *summary, const char *tenant)
{
    const struct queue_tenant *queue = NULL;
    TAILQ_FOREACH(queue, &job_queue.tenants, link) {
        if (covers(tenant, lanes_tenant_name(queue))) {
            summary->jobs_queued += queue_tenant_depth(queue);
            summary->jobs_running += queue->running;
        }
    }
    MAP_FOREACH(const struct build, build, builds_open()) {
        if (covers(tenant, build->record->tenant)) {
            summary->builds_queued += build->record->state == BUILD_QUEUED;
            summary->builds_running += build->record->state == BUILD_RUNNING;
        }
    }
}

/* From counts that are indexed by kind, in place: one for each value of the enum, even if 0. */
static struct summary_count_list list_counts(struct summary_count counts[KINDS_MAX],
                                             const char *(*name_of)(uint64_t kind),
                                             uint64_t left_out)
{
    size_t listed = 0;
    for (uint64_t kind = 1; kind < KINDS_MAX; kind++) {
        if (kind != left_out && !text_equal(name_of(kind), "unknown")) {
            counts[listed++] = (struct summary_count){kind, counts[kind].count};
        }
    }
    return (struct summary_count_list){counts, listed};
}

struct cluster_summary *summary_take(const char *tenant)
{
    struct cluster_summary summary = {.pool_hits = pool_hits, .pool_misses = pool_misses};
    struct summary_count hosts[KINDS_MAX] = {0};
    for (size_t i = 0; i < node_count(); i++) {
        enum host_condition condition = condition_of(node_at(i));
        hosts[condition].count++;
        if (condition == HOST_READY) {
            add_ready_host(&summary, &node_at(i)->host);
        }
    }
    struct summary_count states[KINDS_MAX] = {0};
    MAP_FOREACH(const struct sandbox, sandbox, sandboxes_all()) {
        if (sandbox->record->state < KINDS_MAX && covers(tenant, sandbox->record->tenant)) {
            states[sandbox->record->state].count++;
        }
    }
    summary.hosts = list_counts(hosts, host_condition_name, 0);
    summary.sandboxes = list_counts(states, sandbox_state_name, STATE_DELETED);
    add_work(&summary, tenant);
    const struct tenant_status *own = text_is_empty(tenant) ? NULL : map_get(tenants_all(), tenant);
    if (own != NULL) {
        summary.used = own->usage;
        summary.limits = own->record.limits;
    }
    return MESSAGE_COPY(cluster_summary, &summary);
}

void summary_serve(struct bus_exchange *exchange, const void *request)
{
    const char *tenant = ((const struct summary_request *)request)->tenant;
    if (!text_is_empty(tenant) && tenant_find(tenant) == NULL) {
        struct error err;
        error_set(&err, ERR_NOT_FOUND, "there is no tenant `%s`", tenant);
        bus_answer(exchange, NULL, &err);
        return;
    }
    AUTO_FREE struct cluster_summary *summary = summary_take(tenant);
    bus_answer(exchange, summary, NULL);
}
