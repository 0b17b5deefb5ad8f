/* warren-broker: decides where sandboxes run, and takes them through their lifecycle.
 *
 * A broker stands by until it gets the lease, loads its state from Redis, and then serves. If it
 * loses the lease or Redis it executes itself afresh, which is the surest way to forget. */
#include <limits.h>
#include <unistd.h>
#include <uv.h>

#include "common/bus/threads.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/host/daemon.h"
#include "heartbeats.h"
#include "jobs/jobs.h"
#include "monitoring.h"
#include "network/authority.h"
#include "network/operator_policies.h"
#include "network/references.h"
#include "network/seal.h"
#include "network/vault.h"
#include "node_admin.h"
#include "node_identity.h"
#include "operations.h"
#include "snapshots/bases.h"
#include "snapshots/catalog.h"
#include "snapshots/drain.h"
#include "snapshots/secrets.h"
#include "snapshots/upkeep.h"
#include "store/store.h"
#include "summary.h"
#include "templates/templates.h"
#include "tenants/keys.h"
#include "tenants/meters.h"
#include "tenants/tenants.h"

static char **own_arguments;
static bool leading;

static bool admit(uint64_t epoch, struct error *err)
{
    return leading || error_set(err, ERR_NOT_LEADER, "this broker is standing by");
}

static const struct bus_route gateway_routes[] = {
    {CALL_OPERATE, operations_serve},
    {CALL_SUBMIT_JOBS, jobs_submit},
    {CALL_CANCEL_JOB, jobs_cancel},
    {CALL_QUEUE_DEPTH, jobs_report},
    {CALL_CLUSTER_STATUS, node_admin_report},
    {CALL_SUMMARIZE, summary_serve},
    {CALL_MANAGE_NODE, node_admin_serve},
    {CALL_PUT_TENANT, tenants_serve_put},
    {CALL_LIST_TENANTS, tenants_serve_list},
    {CALL_PUT_KEY, keys_serve_put},
    {CALL_LIST_KEYS, keys_serve_list},
    {CALL_REVOKE_KEY, keys_serve_revoke},
    {CALL_PUT_SECRET, vault_serve_put},
    {CALL_FIND_SECRETS, vault_serve_find},
    {CALL_DELETE_SECRET, vault_serve_delete},
    {CALL_PUT_REFERENCE, references_serve_put},
    {CALL_DELETE_REFERENCE, references_serve_delete},
    {CALL_PUT_POLICY, operator_policies_serve_put},
    {CALL_FIND_POLICIES, operator_policies_serve_find},
    {CALL_DELETE_POLICY, operator_policies_serve_delete},
    {CALL_FIND_SNAPSHOTS, catalog_serve_find},
    {CALL_DELETE_SNAPSHOT, catalog_serve_delete},
    {CALL_FIND_TEMPLATES, templates_serve_find},
    {CALL_DELETE_TEMPLATE, templates_serve_delete},
    {CALL_TAG_TEMPLATE, templates_serve_tag},
    {CALL_UNTAG_TEMPLATE, templates_serve_untag},
    {CALL_PRUNE_TEMPLATES, collector_serve_prune},
    {CALL_FIND_UPLOAD, grants_serve_find_upload},
    {CALL_BEGIN_UPLOAD, grants_serve_begin_upload},
    {CALL_END_UPLOAD, grants_serve_end_upload},
    {CALL_SUBMIT_BUILD, builds_serve_submit},
    {CALL_FIND_BUILDS, builds_serve_find},
    {CALL_CANCEL_BUILD, builds_serve_cancel},
    {CALL_PUT_POOL, reservations_serve_put},
    {CALL_LIST_POOLS, reservations_serve_list},
};

static const struct bus_route worker_routes[] = {
    {CALL_HEARTBEAT, heartbeats_serve},
    {CALL_DESCRIBE_TEMPLATE, grants_serve_describe},
    {CALL_GRANT_OBJECT, grants_serve_object},
};

static const struct bus_service gateways = {gateway_routes, COUNT_OF(gateway_routes), admit,
                                            BUS_GATEWAY};
static const struct bus_service workers = {worker_routes, COUNT_OF(worker_routes), admit,
                                           BUS_WORKER};

static void lead(void *context)
{
    leading = true;
    log_info("leading the cluster %s", store_cluster_id());
    monitoring_lead();
    meters_start();
    heartbeats_start();
    templates_start();
    jobs_start();
    upkeep_start();
    drain_start();
}

/* Each of these relies on those before it. */
static void (*const loaders[])(task_fn done) = {
    tenants_load,
    keys_load,
    vault_load,
    references_load,
    operator_policies_load,
    authorities_load,
    nodes_load,
    snapshot_secrets_load,
    bases_load,
    catalog_load,
    sandboxes_load,
    operations_load,
    jobs_load,
    templates_load,
};

static void load_next(void *context)
{
    static size_t loaded;
    if (loaded < COUNT_OF(loaders)) {
        loaders[loaded++](load_next);
    } else {
        store_when_saved(lead, NULL);
    }
}

static void on_deposed(const struct error *err)
{
    log_warn("no longer leading, and starting afresh: %s", err->message);
    char path[PATH_MAX];
    size_t size = sizeof(path);
    if (uv_exepath(path, &size) == 0) {
        /* Some of libcurl's descriptors would otherwise stay open for good. */
        close_range(STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC);
        execv(path, own_arguments);
    }
    _exit(1); /* the executable was replaced, so leave it to the supervisor */
}

static bool start(struct error *err)
{
    static const struct store_options store = {load_next, on_deposed};
    bus_batch_wakeups();
    return keys_check_settings(err) && seal_setup(err) && node_identity_setup(err) &&
           jobs_setup(err) && monitoring_start(err) &&
           (bus_serve(settings.gateway_listen, &gateways, err) ||
            error_wrap(err, "--gateway-listen")) &&
           (bus_serve(settings.worker_listen, &workers, err) ||
            error_wrap(err, "--worker-listen")) &&
           store_open(&store, err);
}

int main(int argc, char **argv)
{
    static const struct daemon broker = {
        .program = PROGRAM_BROKER,
        .name = "warren-broker",
        .summary = "Places sandboxes on workers, and keeps their state in Redis.",
        .start = start,
    };
    own_arguments = argv;
    daemon_run(&broker, argv);
}
