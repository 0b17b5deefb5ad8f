#include "orders.h"

#include <inttypes.h>
#include <sys/param.h>

#include "builds/builds.h"
#include "capacity.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "membership.h"
#include "runner/runner.h"
#include "sandboxes/errands.h"
#include "sandboxes/network.h"
#include "snapshots/capture.h"
#include "snapshots/local.h"
#include "snapshots/restore.h"
#include "snapshots/upload.h"

static bool admit(uint64_t epoch, struct error *err)
{
    uint64_t highest = membership_get()->epoch;
    if (epoch < highest) {
        return error_set(err, ERR_NOT_LEADER,
                         "the order is from epoch %" PRIu64 ", and this worker has seen %" PRIu64,
                         epoch, highest);
    }
    membership_advance(0, epoch);
    return true;
}

static bool check_range(uint64_t value, int least, int most, const char *field, struct error *err)
{
    return (value >= (uint64_t)least && value <= (uint64_t)most) ||
           error_invalid(err, field, "%s must be from %d to %d", field, least, most);
}

static bool check_start(const struct claim_record *claim, struct error *err)
{
    if (text_is_empty(claim->sandbox_id)) {
        return error_invalid(err, "sandbox_id", "a start needs a sandbox's id");
    }
    const struct shape *shape = &claim->shape;
    return check_range(shape->vcpus, 1, VCPUS_MAX, "vcpus", err) &&
           check_range(shape->memory_mib, MEMORY_MIB_MIN, MEMORY_MIB_MAX, "memory_mib", err) &&
           check_range(claim->disk_mib, DISK_MIB_MIN, DISK_MIB_MAX, "disk_mib", err) &&
           capacity_check(&capacity, shape, err);
}

static void on_start(struct bus_exchange *exchange, const void *request)
{
    const struct start_order *order = request;
    membership_advance(order->generation, 0);
    struct sandbox *sandbox = map_get(&sandboxes, order->sandbox_id);
    if (sandbox == NULL) {
        struct claim_record claim = {
            .sandbox_id = order->sandbox_id,
            .tenant = order->tenant,
            .shape = order->shape,
            .disk_mib =
                order->disk_mib == 0 ? DISK_MIB_DEFAULT : MAX(order->disk_mib, DISK_MIB_MIN),
            .deadline = order->deadline,
        };
        struct error err;
        if (!check_start(&claim, &err) ||
            !sandbox_network_check(order->needs_network, true, &err)) {
            bus_answer(exchange, NULL, &err);
            return;
        }
        sandbox = sandbox_new(&claim, STATE_CREATING);
    }
    sandbox_submit(sandbox, errand_start, exchange, order);
}

static void submit(errand_fn errand, struct bus_exchange *exchange,
                   const struct sandbox_order *order)
{
    struct sandbox *sandbox = map_get(&sandboxes, order->sandbox_id);
    if (sandbox == NULL) {
        struct error err;
        sandbox_unknown(order->sandbox_id, &err);
        bus_answer(exchange, NULL, &err);
        return;
    }
    sandbox_submit(sandbox, errand, exchange, order);
}

static void on_pause(struct bus_exchange *exchange, const void *request)
{
    submit(errand_pause, exchange, request);
}

static void on_resume(struct bus_exchange *exchange, const void *request)
{
    submit(errand_resume, exchange, request);
}

static void on_update(struct bus_exchange *exchange, const void *request)
{
    submit(errand_update, exchange, request);
}

static void on_set_network(struct bus_exchange *exchange, const void *request)
{
    submit(errand_set_network, exchange, request);
}

static void on_destroy(struct bus_exchange *exchange, const void *request)
{
    const struct sandbox_order *order = request;
    struct sandbox *sandbox = map_get(&sandboxes, order->sandbox_id);
    if (sandbox == NULL) {
        /* Remembered as deleted, in case this order has overtaken its start. */
        struct claim_record claim = {
            .sandbox_id = order->sandbox_id,
            .tenant = "",
            .shape.template_digest = "",
        };
        sandbox = sandbox_new(&claim, STATE_CREATING);
    }
    sandbox_delete(sandbox, END_DELETED, exchange);
}

static void on_inventory(struct bus_exchange *exchange, const void *request)
{
    AUTO_FREE struct sandbox_status *statuses =
        NEW_ARRAY(struct sandbox_status, SANDBOXES_PER_NODE_MAX);
    size_t count = 0;
    /* Those that have ended fill what room the living leave. */
    size_t room = SANDBOXES_PER_NODE_MAX - MIN(capacity.promised.vms, SANDBOXES_PER_NODE_MAX);
    MAP_FOREACH(struct sandbox, sandbox, &sandboxes) {
        if (sandbox->claim.for_build) {
            continue;
        }
        if (!sandbox_has_ended(sandbox)) {
            statuses[count++] = sandbox_status(sandbox);
        } else if (sandbox->unreported && room > 0) {
            statuses[count++] = sandbox_status(sandbox);
            room--;
        }
    }
    bus_answer(exchange, &(struct inventory){.sandboxes = {statuses, count}}, NULL);
}

static void on_drop_snapshot(struct bus_exchange *exchange, const void *request)
{
    const struct drop_order *order = request;
    local_drop(order->snapshot_id);
    if (upload_is_under_way(order->snapshot_id)) {
        struct error err;
        error_set(&err, ERR_BUSY, "its upload has yet to end");
        bus_answer(exchange, NULL, &err);
        return;
    }
    bus_answer(exchange, &(struct nothing){}, NULL);
}

static void on_list_snapshots(struct bus_exchange *exchange, const void *request)
{
    AUTO_FREE const char **ids = NEW_ARRAY(const char *, map_count(&local_snapshots) + 1);
    size_t count = 0;
    MAP_FOREACH(struct local, local, &local_snapshots) {
        ids[count++] = local->id;
    }
    struct texts listed = {ids, MIN(count, (size_t)SNAPSHOTS_PER_NODE_MAX)};
    bus_answer(exchange, &(struct local_snapshots){.ids = listed}, NULL);
}

bool orders_listen(const char *address, struct error *err)
{
    static const struct bus_route routes[] = {
        {CALL_INVENTORY, on_inventory},
        {CALL_START, on_start},
        {CALL_PAUSE, on_pause},
        {CALL_RESUME, on_resume},
        {CALL_UPDATE, on_update},
        {CALL_SET_NETWORK, on_set_network},
        {CALL_DESTROY, on_destroy},
        {CALL_SNAPSHOT, capture_serve},
        {CALL_RESTORE, restore_serve},
        {CALL_UPLOAD_SNAPSHOT, upload_serve},
        {CALL_DROP_SNAPSHOT, on_drop_snapshot},
        {CALL_LIST_SNAPSHOTS, on_list_snapshots},
        {CALL_RUN_JOB, runner_serve},
        {CALL_BUILD_TEMPLATE, builds_serve_order},
        {CALL_FOLLOW_BUILD, builds_serve_follow},
        {CALL_DROP_BUILD, builds_serve_drop},
    };
    static const struct bus_service service = {routes, COUNT_OF(routes), admit, BUS_BROKER};
    return bus_serve(address, &service, err);
}
