#include "heartbeat.h"

#include "boots/stock.h"
#include "capacity.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "common/host/id.h"
#include "common/host/settings.h"
#include "confine/confine.h"
#include "identity.h"
#include "membership.h"
#include "network/host.h"
#include "sandboxes/sandbox.h"
#include "survey.h"

enum {
    BEAT_INTERVAL_MS = 1000,
    RETRY_MS = 200,
    /* Gathers a burst of changes, and lets the create that caused them be answered first. */
    HURRY_MS = 10,
    ANSWER_TIMEOUT_MS = 3000,
    /* A broker that is starting, or taking over, is not worth a warning. */
    QUIET_TROUBLE_MS = 5000,
};

static struct {
    struct bus_client *broker;
    struct id incarnation;
    struct timer *timer;
    struct heartbeat *in_flight;
    bool hurried;
    uint64_t answered_at_ms;
    bool was_answered;
    bool warned;
    bool leaving;
} beats;

static void note_success(void)
{
    if (beats.warned) {
        log_info("the broker answers again");
    }
    beats.warned = false;
    beats.was_answered = true;
    beats.answered_at_ms = clock_steady_ms();
}

static void note_trouble(const char *trouble)
{
    if (!beats.warned && clock_steady_ms() - beats.answered_at_ms > QUIET_TROUBLE_MS) {
        beats.warned = true;
        log_warn("heartbeats are failing: %s", trouble);
    }
}

static void acknowledge(struct sandbox_status_list changes)
{
    for (size_t i = 0; i < changes.count; i++) {
        struct sandbox *sandbox = map_get(&sandboxes, changes.items[i].id);
        if (sandbox != NULL && sandbox->claim.revision == changes.items[i].revision) {
            sandbox->unreported = false;
        }
    }
}

static void exit_if_emptied(const struct heartbeat *sent, const struct heartbeat_reply *reply)
{
    uint64_t warm = 0;
    for (size_t i = 0; i < sent->pools.count; i++) {
        warm += sent->pools.items[i].ready;
    }
    if (beats.leaving && reply->may_leave && warm == 0 && map_count(&sandboxes) == 0) {
        log_info("drained");
        daemon_exit(0);
    }
}

static void on_answer(void *context, const void *message, const struct error *err)
{
    AUTO_FREE struct heartbeat *sent = TAKE(beats.in_flight);
    const struct heartbeat_reply *reply = message;
    if (err != NULL) {
        note_trouble(err->message);
        timer_start(beats.timer, RETRY_MS);
        return;
    }
    if (reply->epoch >= membership_get()->epoch) {
        note_success();
        /* A broker answers a stranger only after it has durably noted that it was one. */
        membership_join(reply->cluster_id);
        membership_advance(reply->generation, reply->epoch);
        acknowledge(sent->changes);
        pools_set_targets(reply->pools);
        exit_if_emptied(sent, reply);
        stock_build(reply->wanted_stock);
    } else {
        note_trouble("a broker that has been replaced answered");
    }
    timer_start(beats.timer, beats.hurried ? HURRY_MS : BEAT_INTERVAL_MS);
}

static struct node_info describe_node(void)
{
    return (struct node_info){
        .name = identity_info()->name,
        .order_address = identity_info()->order_address,
        .stream_address = identity_info()->stream_address,
        .labels = identity_info()->labels,
        .vmm = vmm_host.driver,
        .accelerator = vmm_host.accelerator,
        .memory_mib = capacity.limit.memory_mib,
        .vcpus = capacity.limit.vcpus,
        .cpus = capacity.real.vcpus,
        .job_vcpus = capacity.real.vcpus * settings.job_vcpus_per_core,
        .max_sandboxes = capacity.limit.vms,
        .templates = survey_templates(),
        .runs_built = true,
        .version = WARREN_VERSION,
        .vmm_version = vmm_host.version.text,
        .cpu_model = vmm_host.cpu_model,
        .confinement = {.own_user = confine_host.own_user,
                        .jail = confine_host.jail,
                        .cgroup = confine_host.cgroup,
                        .disk_limits = confine_host.disk_limits},
        .compatibility = vmm_compatibility(vmm_host.nic),
        .former_compatibility = vmm_compatibility(false),
        .has_network = vmm_host.nic,
        .network_problem = network_problem(),
    };
}

/* The result borrows from `storage`. */
static struct sandbox_status_list gather_changes(struct buffer *storage)
{
    size_t count = 0;
    MAP_FOREACH(struct sandbox, sandbox, &sandboxes) {
        if (sandbox->unreported && count < SANDBOXES_PER_NODE_MAX) {
            struct sandbox_status status = sandbox_status(sandbox);
            buffer_append(storage, BYTES_OF(&status, sizeof(status)));
            count++;
        }
    }
    return (struct sandbox_status_list){(const struct sandbox_status *)storage->data, count};
}

static void beat(void *context)
{
    const struct membership_record *membership = membership_get();
    struct pool_status pools[POOLS_PER_NODE_MAX];
    AUTO_BUFFER changes = {0};
    const char *boot_problem = NULL;
    struct heartbeat heartbeat = {
        .info = describe_node(),
        .incarnation = beats.incarnation.text,
        .pools = {pools, pools_report(pools)},
        .changes = gather_changes(&changes),
        .ready = pools_are_ready(&boot_problem),
        .problem = survey_problem(),
        .stock_problem = stock_problem(),
        .free_disk_mib = capacity.free_disk_mib,
        .cluster_id = membership->cluster_id,
        .generation = membership->generation,
        .epoch = membership->epoch,
        .token = identity_token(),
        .leaving = beats.leaving,
    };
    if (heartbeat.problem == NULL) {
        heartbeat.problem = boot_problem;
    }
    beats.hurried = false;
    beats.in_flight = MESSAGE_COPY(heartbeat, &heartbeat);
    bus_call(beats.broker, CALL_HEARTBEAT, beats.in_flight, ANSWER_TIMEOUT_MS, on_answer, NULL);
}

void heartbeat_hurry(void)
{
    if (!beats.hurried && beats.in_flight == NULL && beats.timer != NULL) {
        timer_start(beats.timer, HURRY_MS);
    }
    beats.hurried = true;
}

bool heartbeat_was_answered(void)
{
    return beats.was_answered;
}

struct bus_client *heartbeat_broker(void)
{
    return beats.broker;
}

static void on_drain_timeout(void *context)
{
    log_warn("--drain-on-stop is over; sandboxes left running: %zu", map_count(&sandboxes));
    daemon_exit(0);
}

static void leave(void)
{
    log_info("draining before the stop");
    beats.leaving = true;
    timer_start(timer_new(on_drain_timeout, NULL), settings.drain_on_stop_ms);
    heartbeat_hurry();
}

bool heartbeat_start(struct error *err)
{
    beats.broker = bus_client_open(settings.join, err);
    if (beats.broker == NULL) {
        return false;
    }
    beats.incarnation = id_new("run_");
    beats.answered_at_ms = clock_steady_ms();
    beats.timer = timer_new(beat, NULL);
    timer_start(beats.timer, 0);
    if (settings.drain_on_stop_ms > 0) {
        daemon_defer_stop(leave);
    }
    return true;
}
