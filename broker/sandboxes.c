#include "sandboxes.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "common/metrics/metrics.h"
#include "jobs/jobs.h"
#include "rules/lifecycle.h"
#include "schemas/redis_keys.h"
#include "snapshots/upkeep.h"
#include "store/store.h"
#include "templates/templates.h"
#include "tenants/events.h"
#include "tenants/tenants.h"

enum {
    /* A failed sandbox stays listed until its deadline, so that its owner can read why. */
    FAILED_KEEP_MIN_MS = 60 * 1000,
    FAILED_KEEP_MAX_MS = 24 * 60 * 60 * 1000,
};

static struct map by_id;

struct sandbox *sandbox_find(const char *id)
{
    return map_get(&by_id, id);
}

const struct map *sandboxes_all(void)
{
    return &by_id;
}

void sandbox_free(struct sandbox *sandbox)
{
    timer_free(sandbox->alarm);
    timer_free(sandbox->expiry);
    free(sandbox->report);
    free(sandbox->network_refusal);
    free(sandbox->record);
    free(sandbox);
}

/* Operations on a failed sandbox end at once, so none is left to finish here. */
static void on_expiry(void *context)
{
    struct sandbox *sandbox = context;
    sandbox_set_state(sandbox, STATE_DELETED);
    sandbox_free(sandbox);
}

static void watch_failed(struct sandbox *sandbox)
{
    const struct sandbox_record *record = sandbox->record;
    uint64_t due = MIN(MAX(record->expires_at, record->updated_at + FAILED_KEEP_MIN_MS),
                       record->updated_at + FAILED_KEEP_MAX_MS);
    uint64_t now = clock_unix_ms();
    if (sandbox->expiry == NULL) {
        sandbox->expiry = timer_new(on_expiry, sandbox);
    }
    timer_start(sandbox->expiry, due > now ? due - now : 0);
}

static void occupy(struct sandbox *sandbox, struct node *node)
{
    const struct sandbox_record *record = sandbox->record;
    sandbox->node = node;
    map_put(&node->sandboxes, record->id, sandbox);
    host_reserve(&node->host, &record->spec);
    tenant_reserve(record->tenant, &record->spec);
}

static struct sandbox *add(const struct sandbox_record *record, struct node *node)
{
    struct sandbox *sandbox = NEW(struct sandbox);
    sandbox->record = MESSAGE_COPY(sandbox_record, record);
    TAILQ_INIT(&sandbox->operations);
    map_put(&by_id, record->id, sandbox);
    tenant_count_sandbox(record);
    if (node != NULL) {
        occupy(sandbox, node);
    }
    return sandbox;
}

static void save(const struct sandbox_record *record)
{
    store_put(sandbox_record_type(), record, 0, KEY_SANDBOX, record->id);
}

static void list(const struct sandbox_record *record)
{
    AUTO_FREE char *tenant_key = text_format(KEY_TENANT_SANDBOXES, record->tenant);
    store_write_words("ZADD", tenant_key, "0", record->id, NULL);
    store_write_words("SADD", KEY_ALL_SANDBOXES, record->id, NULL);
}

static void erase(const struct sandbox_record *record)
{
    AUTO_FREE char *key = text_format(KEY_SANDBOX, record->id);
    AUTO_FREE char *tenant_key = text_format(KEY_TENANT_SANDBOXES, record->tenant);
    AUTO_FREE char *ports_key = text_format(KEY_PORTS, record->id);
    store_write_words("DEL", key, ports_key, NULL);
    store_write_words("ZREM", tenant_key, record->id, NULL);
    store_write_words("SREM", KEY_ALL_SANDBOXES, record->id, NULL);
}

static uint64_t given_or(uint64_t given, uint64_t fallback)
{
    return given != 0 ? given : fallback;
}

static void name_host(struct sandbox_record *record, const struct node *node)
{
    record->node = node->record->info.name;
    record->vmm = node->record->info.vmm;
    record->accelerator = node->record->info.accelerator;
}

/* Fills in the defaults, and checks that there may be one more such sandbox. */
static bool admit(struct sandbox_record *record, struct error *err)
{
    struct sandbox_spec *spec = &record->spec;
    spec->vcpus = given_or(spec->vcpus, VCPUS_DEFAULT);
    spec->memory_mib = given_or(spec->memory_mib, MEMORY_MIB_DEFAULT);
    spec->disk_mib = MAX(given_or(spec->disk_mib, DISK_MIB_DEFAULT), DISK_MIB_MIN);
    spec->deadline.timeout_ms = given_or(spec->deadline.timeout_ms, settings.idle_timeout_ms);
    if (sandbox_find(record->id) != NULL) {
        return error_set(err, ERR_EXISTS, "the sandbox %s exists already", record->id);
    }
    /* A job's sandbox works the queue off, which makes room. */
    return (!text_is_empty(spec->job_id) || store_check_room(err)) &&
           tenant_check_quota(record->tenant, spec, err) && tenant_check_total(record, err);
}

static struct sandbox *add_new(struct sandbox_record *record, struct node *node)
{
    name_host(record, node);
    record->state = STATE_CREATING;
    record->created_at = clock_unix_ms();
    record->updated_at = record->created_at;
    record->expires_at = record->created_at + record->spec.deadline.timeout_ms;
    save(record);
    list(record);
    return add(record, node);
}

struct sandbox *sandbox_create(const char *id, const char *tenant, const struct sandbox_spec *spec,
                               struct error *err)
{
    struct sandbox_record record = {.id = id, .tenant = tenant, .spec = *spec};
    struct placement placement;
    if (!templates_resolve(tenant, &record.spec, err) || !admit(&record, err)) {
        return NULL;
    }
    struct node *node = text_is_empty(spec->job_id) ? nodes_place(&record.spec, &placement, err)
                                                    : jobs_place(id, &record.spec, &placement, err);
    if (node == NULL) {
        return NULL;
    }
    const char *reference = spec->template_reference;
    AUTO_FREE char *built_name = text_of_bytes(BYTES_OF(reference, strcspn(reference, ":@")));
    record.template_name = placement.template_name != NULL ? placement.template_name : built_name;
    record.template_digest = placement.shape.template_digest;
    return add_new(&record, node);
}

struct sandbox *sandbox_create_from(const char *id, const char *tenant,
                                    const struct sandbox_spec *spec,
                                    const struct snapshot_record *snapshot, struct error *err)
{
    const struct snapshot_description *description = &snapshot->description;
    struct sandbox_record record = {
        .id = id,
        .tenant = tenant,
        .spec = *spec,
        .template_name = snapshot->template_name,
        .template_digest = description->shape.template_digest,
        .snapshot_id = description->id,
        .durable = snapshot->durable,
    };
    record.spec.vcpus = description->shape.vcpus;
    record.spec.memory_mib = description->shape.memory_mib;
    record.spec.disk_mib = description->disk_mib;
    struct node *node = admit(&record, err) ? nodes_choose_for(&record.spec, snapshot, err) : NULL;
    if (node == NULL) {
        return NULL;
    }
    node_raise_generation(node, node->generation + 1);
    return add_new(&record, node);
}

void sandbox_edit(struct sandbox *sandbox, const struct sandbox_record *record)
{
    AUTO_FREE struct sandbox_record *old = sandbox->record;
    sandbox->record = MESSAGE_COPY(sandbox_record, record);
    save(sandbox->record);
}

void sandbox_enter_host(struct sandbox *sandbox, struct node *node)
{
    struct sandbox_record record = *sandbox->record;
    name_host(&record, node);
    sandbox_edit(sandbox, &record);
    node_raise_generation(node, node->generation + 1);
    occupy(sandbox, node);
}

static void leave_host(struct sandbox *sandbox)
{
    struct node *node = TAKE(sandbox->node);
    if (node != NULL) {
        node->departure_round = node->round;
        map_remove(&node->sandboxes, sandbox->record->id);
        host_release(&node->host, &sandbox->record->spec);
        tenant_release(sandbox->record->tenant, &sandbox->record->spec);
    }
}

void sandbox_apply(struct sandbox *sandbox, const struct sandbox_status *status)
{
    AUTO_FREE struct sandbox_record *old = sandbox->record;
    struct sandbox_record record = *old;
    record.state = status->state;
    record.updated_at = clock_unix_ms();
    record.revision = MAX(old->revision, status->revision);
    record.expires_at = given_or(status->expires_at, old->expires_at);
    record.from_pool = old->from_pool || status->from_pool;
    if (lifecycle_is_stored(status->state)) {
        record.node = NULL;
    }
    if (lifecycle_has_ended(status->state) && old->end_reason == 0) {
        record.displaced = false;
        record.end_reason = status->end_reason;
        record.end_message = status->end_message;
        METRIC_ADD(warren_sandboxes_ended_total, .value = 1,
                   .labels = {end_reason_name(status->end_reason)});
    }
    sandbox->record = MESSAGE_COPY(sandbox_record, &record);
    events_note(&record, old->state);

    if (!lifecycle_occupies_host(status->state)) {
        leave_host(sandbox);
    }
    if (status->state == STATE_DELETED) {
        map_remove(&by_id, record.id);
        tenant_forget_sandbox(&record);
        erase(&record);
        /* A sweep walks every sandbox, so most deletes must not ask for one. */
        if (!text_is_empty(record.snapshot_id) || !text_is_empty(record.checkpoint_id)) {
            upkeep_soon();
        }
        return;
    }
    save(&record);
    if (status->state == STATE_FAILED) {
        log_warn("%s has failed: %s", record.id, sandbox->record->end_message);
        watch_failed(sandbox);
    }
}

void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state)
{
    if (sandbox->record->state != state) {
        sandbox_apply(sandbox, &(struct sandbox_status){.state = state});
    }
}

static void load_sandbox(const void *stored)
{
    const struct sandbox_record *record = stored;
    if (sandbox_find(record->id) != NULL) {
        return;
    }
    if (record->state == STATE_FAILED) {
        watch_failed(add(record, NULL));
        return;
    }
    if (lifecycle_is_stored(record->state)) {
        add(record, NULL);
        return;
    }
    struct sandbox *sandbox = add(record, node_find(record->node));
    if (sandbox->node == NULL) {
        sandbox_apply(sandbox, &(struct sandbox_status){
                                   .state = STATE_FAILED,
                                   .end_reason = END_HOST_LOST,
                                   .end_message = "its host is no longer in the cluster",
                               });
    }
}

void sandboxes_load(task_fn done)
{
    store_scan(KEY_ALL_SANDBOXES, KEY_SANDBOX, sandbox_record_type(), load_sandbox, done);
}
