#include "restore.h"

#include "bases.h"
#include "common/blob/store.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "rules/idle.h"
#include "secrets.h"
#include "tenants/tenants.h"
#include "upkeep.h"
#include "upload.h"

enum {
    UPLOAD_PATIENCE_MS = 10 * 60 * 1000,
    /* After a takeover, or a worker's restart, hosts take a moment to be heard again. */
    JOIN_PATIENCE_MS = 10 * 1000,
};

static struct snapshot *source_of(const struct sandbox_record *sandbox,
                                  const struct operation_record *operation)
{
    return snapshot_find(operation->action == ACTION_ROLLBACK ? operation->snapshot_id
                                                              : sandbox->snapshot_id);
}

static struct snapshot *find_rollback_target(const struct sandbox_record *sandbox,
                                             const char *reference, struct error *err)
{
    if (!text_is_empty(reference) && !text_equal(reference, sandbox->checkpoint_id)) {
        return snapshot_find_listed(sandbox->tenant, reference, err);
    }
    struct snapshot *checkpoint = snapshot_find(sandbox->checkpoint_id);
    if (checkpoint == NULL) {
        error_set(err, ERR_PRECONDITION, "the sandbox has no checkpoint: name a snapshot");
    }
    return checkpoint;
}

static bool choose_rollback_target(const struct sandbox_record *sandbox,
                                   struct operation *operation, struct error *err)
{
    if (!text_is_empty(sandbox->spec.job_id)) {
        return error_set(err, ERR_CONFLICT, "a job's sandbox cannot be rolled back");
    }
    struct operation_record record = *operation->record;
    const struct snapshot *target =
        find_rollback_target(sandbox, record.options.snapshot_name, err);
    if (target == NULL) {
        return false;
    }
    const struct snapshot_description *description = &target->record->description;
    if (description->shape.vcpus != sandbox->spec.vcpus ||
        description->shape.memory_mib != sandbox->spec.memory_mib ||
        description->disk_mib != sandbox->spec.disk_mib) {
        return error_set(err, ERR_SNAPSHOT_INCOMPATIBLE,
                         "snapshot %s is incompatible: it is of a sandbox with other resources",
                         description->id);
    }
    record.snapshot_id = description->id;
    operation_edit(operation, &record);
    return true;
}

static bool is_worth_waiting(const struct snapshot *snapshot,
                             const struct operation_record *operation)
{
    uint64_t waited_ms = clock_unix_ms() - operation->created_at;
    for (size_t i = 0; i < node_count() && waited_ms < JOIN_PATIENCE_MS; i++) {
        const struct node *node = node_at(i);
        if (!(node->connected && node->reconciled) && node->silent_ms < JOIN_PATIENCE_MS) {
            return true;
        }
    }
    bool is_uploading =
        !snapshot->record->durable && upkeep_has_store() && upload_source(snapshot) != NULL;
    return is_uploading && node_count() > 1 && waited_ms < UPLOAD_PATIENCE_MS;
}

static bool find_host(struct sandbox *sandbox, const struct snapshot_record *snapshot,
                      struct error *err)
{
    if (sandbox->node != NULL) {
        return placement_reaches(&sandbox->node->host, snapshot) ||
               error_set(err, ERR_NO_CAPACITY,
                         "snapshot %s is on another host, and not durable yet",
                         snapshot->description.id);
    }
    struct node *node = nodes_choose_for(&sandbox->record->spec, snapshot, err);
    if (node != NULL) {
        sandbox_enter_host(sandbox, node);
    }
    return node != NULL;
}

bool restore_prepare(struct sandbox *sandbox, struct operation *operation, struct error *err)
{
    const struct sandbox_record *record = sandbox->record;
    if (operation->record->action == ACTION_ROLLBACK &&
        text_is_empty(operation->record->snapshot_id) &&
        !choose_rollback_target(record, operation, err)) {
        return false;
    }
    const struct snapshot *snapshot = source_of(record, operation->record);
    if (snapshot == NULL) {
        return error_set(err, ERR_SNAPSHOT_MISSING, "snapshot %s is missing", record->snapshot_id);
    }
    bool needs_quota = sandbox->node == NULL && !record->displaced && !operation->record->automatic;
    if (needs_quota && !tenant_check_quota(record->tenant, &record->spec, err)) {
        return false;
    }
    if (find_host(sandbox, snapshot->record, err)) {
        return true;
    }
    if (is_worth_waiting(snapshot, operation->record)) {
        err->code = ERR_BUSY;
    }
    return false;
}

/* Returns a copy of the order that can also fetch the snapshot. */
static struct restore_order *with_access(struct restore_order order,
                                         const struct snapshot_record *snapshot)
{
    const struct snapshot_base_list *bases = &snapshot->description.bases;
    struct blob_grant *grants[SNAPSHOT_BASES_MAX];
    struct base_grant named[SNAPSHOT_BASES_MAX];
    for (size_t i = 0; i < bases->count; i++) {
        AUTO_FREE char *blob = text_format(BASE_BLOB, bases->items[i].object);
        grants[i] = blob_grant_read(blob);
        named[i] = (struct base_grant){bases->items[i].object, *grants[i]};
    }
    AUTO_FREE char *blob = text_format(SNAPSHOT_BLOB, snapshot->description.id);
    AUTO_FREE struct blob_grant *grant = blob_grant_read(blob);
    struct snapshot_key key = snapshot_key_of(snapshot);
    order.access = (struct snapshot_access){
        BYTES_OF(key.bytes, sizeof(key.bytes)), *grant, {named, bases->count}};
    struct restore_order *copy = MESSAGE_COPY(restore_order, &order);
    for (size_t i = 0; i < bases->count; i++) {
        free(grants[i]);
    }
    return copy;
}

struct restore_order *restore_order_for(const struct sandbox_record *sandbox,
                                        const struct operation_record *operation,
                                        const struct start_order *start)
{
    const struct snapshot_record *snapshot = source_of(sandbox, operation)->record;
    struct restore_order order = {
        .start = *start,
        .restore_id = operation->id,
        .snapshot = snapshot->description,
        /* After a wake too, since a host that was given up for lost may still run an old self. */
        .replace = operation->action != ACTION_CREATE,
    };
    order.start.deadline.timeout_ms = idle_timeout_on_restore(sandbox, operation, clock_unix_ms());
    struct error no_store;
    return snapshot->durable && blob_store_check(&no_store) ? with_access(order, snapshot)
                                                            : MESSAGE_COPY(restore_order, &order);
}

void restore_note_success(struct sandbox *sandbox, const struct operation_record *operation)
{
    struct sandbox_record record = *sandbox->record;
    struct snapshot *snapshot = source_of(&record, operation);
    snapshot_set_holder(snapshot, record.node, true);
    record.template_name = snapshot->record->template_name;
    record.template_digest = snapshot->record->description.shape.template_digest;
    /* From here on the snapshot is stale, and nothing may fall back to it. */
    record.snapshot_id = NULL;
    record.durable = false;
    record.displaced = false;
    /* This is a new VM, whose revisions begin anew. A report may be of the old one. */
    record.revision = 0;
    if (sandbox->report != NULL) {
        free(TAKE(sandbox->report));
        sandbox->node->wants_inventory = true;
    }
    sandbox_edit(sandbox, &record);
    upkeep_soon();
}
