#include "hosts.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

enum {
    CPUS_IF_UNKNOWN = 8,
    PERCENT = 100,
};

struct host_share {
    char node[ID_MAX + 1];
    uint64_t jobs;
    uint64_t starting;
    uint64_t vcpus;
    uint64_t memory_mib;
};

static struct map shares; /* by node, for those that have jobs */
static uint64_t keeping_round;

static bool is_within_share(uint64_t amount, uint64_t capacity)
{
    return amount * PERCENT <= capacity * settings.job_share;
}

/* A start is bound by the CPU. More of them at once only evict each other from its caches. */
static uint64_t starts_at_once(const struct node_info *info)
{
    return info->cpus != 0 ? info->cpus : CPUS_IF_UNKNOWN;
}

/* A job that is larger than the share may still run alone. */
static bool takes_job(const struct node_info *info, const struct sandbox_spec *needs)
{
    const struct host_share *share = map_get(&shares, info->name);
    if (share == NULL) {
        return true;
    }
    uint64_t vcpus = share->vcpus + needs->vcpus;
    return share->starting < starts_at_once(info) &&
           (info->job_vcpus == 0 || vcpus <= info->job_vcpus) &&
           is_within_share(vcpus, info->vcpus) &&
           is_within_share(share->jobs + 1, info->max_sandboxes) &&
           is_within_share(share->memory_mib + needs->memory_mib, info->memory_mib);
}

static bool is_open(const struct node *node)
{
    return node->host.takes_work && node->kept_until <= keeping_round;
}

bool hosts_choose(const struct sandbox_spec *needs, struct placement *placement, struct error *err)
{
    static struct host *open[NODES_MAX];
    static size_t turn;
    size_t count = 0;
    for (size_t i = 0; i < node_count(); i++) {
        struct node *node = node_at(i);
        if (is_open(node) && takes_job(node->host.info, needs)) {
            open[count++] = &node->host;
        }
    }
    return placement_choose(open, count, turn++, needs, placement, err) ||
           error_set(err, ERR_NO_CAPACITY, "no host takes another such job now");
}

struct node *hosts_await(const struct sandbox_spec *needs)
{
    static struct host *open[NODES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < node_count(); i++) {
        if (is_open(node_at(i))) {
            open[count++] = &node_at(i)->host;
        }
    }
    return (struct node *)placement_await(open, count, needs);
}

void hosts_keep(struct node *node)
{
    node->kept_until = keeping_round + 1;
}

void hosts_open_all(void)
{
    keeping_round++;
}

static bool is_any_template_known(void)
{
    for (size_t i = 0; i < node_count(); i++) {
        if (node_at(i)->host.info->templates.count > 0) {
            return true;
        }
    }
    return false;
}

bool hosts_could_run(const struct sandbox_spec *needs, struct error *err)
{
    if (!is_any_template_known() ||
        placement_check_possible(nodes_hosts(), node_count(), needs, err)) {
        return true;
    }
    if (err->code == ERR_NO_CAPACITY) {
        err->code = ERR_INVALID; /* waiting would not help */
    }
    return false;
}

struct host_share *host_share_take(const char *node, const struct sandbox_spec *needs)
{
    struct host_share *share = map_get(&shares, node);
    if (share == NULL) {
        share = NEW(struct host_share);
        text_store(share->node, sizeof(share->node), node);
        map_put(&shares, node, share);
    }
    share->jobs++;
    share->starting++;
    share->vcpus += needs->vcpus;
    share->memory_mib += needs->memory_mib;
    return share;
}

void host_share_started(struct host_share *share)
{
    share->starting--;
}

void host_share_return(struct host_share *share, const struct sandbox_spec *needs)
{
    share->jobs--;
    share->vcpus -= needs->vcpus;
    share->memory_mib -= needs->memory_mib;
    if (share->jobs == 0) {
        free(map_remove(&shares, share->node));
    }
}
