#include "capture.h"

#include "catalog.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "offspring.h"
#include "rules/lifecycle.h"
#include "secrets.h"
#include "store/store.h"
#include "templates/registry.h"
#include "templates/templates.h"

bool capture_is_wanted(enum sandbox_action action)
{
    return action == ACTION_SNAPSHOT || action == ACTION_CHECKPOINT || action == ACTION_FORK;
}

static bool check_name(const char *tenant, const char *name, struct error *err)
{
    if (templates_has_name(tenant, name)) {
        return error_set(err, ERR_EXISTS, "`%s` is a template's name", name);
    }
    return !registry_is_stock(name) ||
           error_invalid(err, "name", "`%s` is a stock template's name", name);
}

static bool check_reusable(const struct sandbox_record *sandbox,
                           const struct operation_record *operation, struct error *err)
{
    const struct snapshot *snapshot = snapshot_find(sandbox->snapshot_id);
    if (snapshot == NULL) {
        return error_set(err, ERR_SNAPSHOT_MISSING, "snapshot %s is missing", sandbox->snapshot_id);
    }
    const struct snapshot_record *record = snapshot->record;
    if (operation->options.disk_only && !record->description.disk_only) {
        return error_set(err, ERR_CONFLICT, "wake or stop the sandbox to save its disk alone");
    }
    return operation->action != ACTION_SNAPSHOT || text_is_empty(record->name) ||
           text_equal(record->name, operation->options.snapshot_name) ||
           error_set(err, ERR_EXISTS, "the sandbox has not run since its snapshot `%s`",
                     record->name);
}

bool capture_prepare(const struct sandbox *sandbox, struct operation *operation, struct error *err)
{
    const struct sandbox_record *source = sandbox->record;
    struct operation_record record = *operation->record;
    if (!text_is_empty(record.snapshot_id)) { /* a broker before this one has begun it */
        return true;
    }
    if (!text_is_empty(source->spec.job_id)) {
        return error_set(err, ERR_CONFLICT, "a job's sandbox cannot be saved");
    }
    if (record.action == ACTION_SNAPSHOT &&
        !(check_name(sandbox->record->tenant, record.options.snapshot_name, err) &&
          catalog_check_room(source->tenant, err) && store_check_room(err))) {
        return false;
    }
    bool is_stored = lifecycle_is_stored(source->state);
    if (is_stored && !check_reusable(source, &record, err)) {
        return false;
    }
    struct id fresh = id_new(SNAPSHOT_ID_PREFIX);
    record.snapshot_id = is_stored ? source->snapshot_id : fresh.text;
    operation_edit(operation, &record);
    return true;
}

struct snapshot_order *capture_order_for(const struct operation_record *operation,
                                         enum sandbox_state after)
{
    struct snapshot_order order = {
        .sandbox_id = operation->sandbox_id,
        .snapshot_id = operation->snapshot_id,
        .end_sandbox = lifecycle_is_stored(after),
        .disk_only = after == STATE_STOPPED || operation->options.disk_only,
    };
    return MESSAGE_COPY(snapshot_order, &order);
}

void capture_record(const struct sandbox *sandbox, const struct operation_record *operation,
                    const struct snapshot_description *description)
{
    const struct sandbox_record *source = sandbox->record;
    struct snapshot_record record = {
        .description = *description,
        .tenant = source->tenant,
        .sandbox_id = source->id,
        .template_name = source->template_name,
        .env = source->spec.env,
        .holders = {&source->node, 1},
    };
    /* What names a record or counts against a quota is not for a worker to say. */
    record.description.id = operation->snapshot_id;
    record.description.shape.vcpus = source->spec.vcpus;
    record.description.shape.memory_mib = source->spec.memory_mib;
    snapshot_secret_ensure(source->tenant);
    snapshot_add(&record);
}

void capture_use(struct sandbox *sandbox, struct operation *operation)
{
    const struct operation_record *wish = operation->record;
    struct snapshot *snapshot = snapshot_find(wish->snapshot_id);
    struct sandbox_record record = *sandbox->record;
    switch (wish->action) {
    case ACTION_SNAPSHOT:
        /* Only now, since a suspended sandbox's policy can change after it was saved. */
        snapshot_set_network(snapshot, &record.spec.network);
        snapshot_list_as(snapshot, wish->options.snapshot_name);
        break;
    case ACTION_FORK:
        offspring_fork(sandbox, operation, snapshot->record);
        break;
    case ACTION_CHECKPOINT:
        record.checkpoint_id = wish->snapshot_id;
        sandbox_edit(sandbox, &record);
        break;
    default:
        record.snapshot_id = wish->snapshot_id;
        record.durable = false;
        record.displaced = wish->displaces;
        sandbox_edit(sandbox, &record);
        break;
    }
}
