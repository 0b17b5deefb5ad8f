/* A restore first obtains its snapshot, which may take long, and only then touches the table of
 * sandboxes. place() looks at that afresh each time, since other orders may have come meanwhile. */
#include "restore.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "network/host.h"
#include "node/capacity.h"
#include "node/membership.h"
#include "objects.h"
#include "obtain.h"
#include "sandboxes/errands.h"
#include "sandboxes/network.h"

struct restore {
    struct bus_exchange *exchange;
    const struct restore_order *order;
    struct local *local;     /* held */
    struct sandbox *sandbox; /* the new one */
    uint64_t ordered_at;
    bool has_room; /* that of the sandbox which gave way, so a refusal now would lose that one */
    struct task task;
};

static void finish(struct restore *restore, const struct error *err)
{
    if (err == NULL) {
        struct sandbox_status status = sandbox_status(restore->sandbox);
        bus_answer(restore->exchange, &status, NULL);
    } else {
        bus_answer(restore->exchange, NULL, err);
    }
    local_release(restore->local);
    free(restore);
}

static void refuse_snapshot(struct restore *restore, const struct error *why)
{
    const char *verdict = "cannot be restored";
    if (why->code == ERR_SNAPSHOT_MISSING) {
        verdict = "is missing";
    } else if (why->code == ERR_SNAPSHOT_DAMAGED) {
        verdict = "is damaged";
    } else if (why->code == ERR_SNAPSHOT_INCOMPATIBLE) {
        verdict = "is incompatible";
    }
    struct error err = *why;
    error_wrap(&err, "snapshot %s %s", restore->order->snapshot.id, verdict);
    finish(restore, &err);
}

/* ---- The new sandbox ---- */

/* Even a cold boot gets none if the snapshot had none: its agent may not know what to do with it.
 */
static bool has_nic(const struct snapshot_description *snapshot)
{
    return snapshot->nic && vmm_host.nic;
}

static void bind_guest(void *context)
{
    const struct restore *restore = sandbox_current_order(context);
    const struct restore_order *order = restore->order;
    sandbox_network_attach(context, &order->start, &order->snapshot, restore->local->folder);
    errand_bind(context, &order->start);
}

static void start_vm(struct sandbox *sandbox, const void *order)
{
    const struct restore *restore = order;
    const char *folder = restore->local->folder;
    bool cold = restore->order->snapshot.disk_only;
    AUTO_FREE char *overlay = cold ? NULL : text_format("%s/" VMM_OVERLAY_FILE, folder);
    struct vmm_spec spec = {
        .vcpus = sandbox->claim.shape.vcpus,
        .memory_mib = sandbox->claim.shape.memory_mib,
        .restore = true,
        .cold = cold,
        .nic = sandbox->claim.nic,
        .overlay = overlay,
    };
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        spec.files[file] = text_format("%s/%s", folder, vmm_file_name(file));
    }
    sandbox->vm = vm_start(&spec, bind_guest, sandbox_on_vm_end, sandbox);
    for (enum vmm_file file = 0; file < VMM_FILE_COUNT; file++) {
        free((char *)spec.files[file]);
    }
}

static void on_started(void *context, const struct error *err)
{
    finish(context, err);
}

static void create(struct restore *restore)
{
    const struct restore_order *order = restore->order;
    struct claim_record claim = {
        .sandbox_id = order->start.sandbox_id,
        .tenant = order->start.tenant,
        .shape = order->snapshot.shape,
        .disk_mib = order->snapshot.disk_mib,
        .deadline = order->start.deadline,
        .default_user = order->snapshot.default_user,
        .nic = has_nic(&order->snapshot),
        .compatibility = vmm_compatibility(has_nic(&order->snapshot)),
        .restore_id = order->restore_id,
    };
    struct error err;
    if (!restore->has_room && !capacity_check(&capacity, &claim.shape, &err)) {
        finish(restore, &err);
        return;
    }
    restore->sandbox = sandbox_new(&claim, STATE_CREATING);
    sandbox_submit_own(restore->sandbox, start_vm, on_started, restore);
}

/* ---- The sandbox that has its id ---- */

static void place(void *context);

static void give_way(struct sandbox *sandbox, const void *order)
{
    struct error why;
    error_set(&why, ERR_CONFLICT, "sandbox %s has been rolled back", sandbox->claim.sandbox_id);
    sandbox_retire(sandbox, &why);
}

static void on_given_way(void *context, const struct error *err)
{
    struct restore *restore = context;
    if (err != NULL && err->code == ERR_NO_SANDBOX) {
        finish(restore, err);
    } else {
        restore->has_room = true;
        task_defer(&restore->task, place, restore);
    }
}

/* A repeat is answered in its turn, after the restore that it repeats. */
static bool join(struct restore *restore)
{
    const struct restore_order *order = restore->order;
    struct sandbox *sandbox = map_get(&sandboxes, order->start.sandbox_id);
    if (sandbox == NULL || !text_equal(sandbox->claim.restore_id, order->restore_id)) {
        return false;
    }
    sandbox_submit(sandbox, errand_start, restore->exchange, &order->start);
    local_release(restore->local);
    free(restore);
    return true;
}

/* A delete that came during the fetch stands. A revision is the time of the last change. */
static bool may_replace(const struct restore *restore, const struct sandbox *sandbox,
                        struct error *err)
{
    const struct restore_order *order = restore->order;
    if (sandbox->state == STATE_DELETING || sandbox->state == STATE_DELETED) {
        return (order->replace && sandbox->claim.revision <= restore->ordered_at) ||
               sandbox_refusal(sandbox, err);
    }
    return order->replace || sandbox->state == STATE_FAILED ||
           error_set(err, ERR_EXISTS, "sandbox %s is already on this host",
                     order->start.sandbox_id);
}

static void place(void *context)
{
    struct restore *restore = context;
    if (join(restore)) {
        return;
    }
    struct sandbox *former = map_get(&sandboxes, restore->order->start.sandbox_id);
    struct error err;
    if (former == NULL) {
        create(restore);
    } else if (!may_replace(restore, former, &err) || !capacity_check_disk(&capacity, &err)) {
        finish(restore, &err);
    } else if (sandbox_has_ended(former)) {
        sandbox_forget(former);
        create(restore);
    } else {
        sandbox_submit_own(former, give_way, on_given_way, restore);
    }
}

/* ---- The order ---- */

static void on_obtained(void *context, struct local *local, const struct error *err)
{
    struct restore *restore = context;
    if (err != NULL) {
        refuse_snapshot(restore, err);
        return;
    }
    restore->local = local_hold(local);
    place(restore);
}

static bool check_order(const struct restore_order *order, struct error *err)
{
    const struct snapshot_description *snapshot = &order->snapshot;
    if (text_is_empty(order->start.sandbox_id) || text_is_empty(order->restore_id)) {
        return error_invalid(err, "restore_id", "a restore needs its own id and a sandbox's");
    }
    if (!local_admit(snapshot->id, err) || !objects_check_description(snapshot, err)) {
        return false;
    }
    if (!snapshot->disk_only && snapshot->nic && !vmm_host.nic) {
        return error_set(err, ERR_SNAPSHOT_INCOMPATIBLE, "it has a NIC, and on this host %s",
                         network_problem());
    }
    const char *ours = vmm_compatibility(snapshot->nic);
    return snapshot->disk_only || text_equal(snapshot->compatibility, ours) ||
           error_set(err, ERR_SNAPSHOT_INCOMPATIBLE,
                     "it was taken with another VMM, set of devices or model of CPU than this "
                     "host's (%.12s, not %.12s)",
                     snapshot->compatibility, ours);
}

void restore_serve(struct bus_exchange *exchange, const void *request)
{
    const struct restore_order *order = request;
    struct restore *restore = NEW(struct restore);
    restore->exchange = exchange;
    restore->order = order;
    restore->ordered_at = clock_unix_ms();
    membership_advance(order->start.generation, 0);
    struct error err;
    if (!check_order(order, &err)) {
        refuse_snapshot(restore, &err);
    } else if (!sandbox_network_check(order->start.needs_network, order->snapshot.nic, &err)) {
        finish(restore, &err);
    } else if (!join(restore)) {
        obtain_snapshot(&order->snapshot, &order->access, on_obtained, restore);
    }
}
