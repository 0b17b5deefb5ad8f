#include "registry.h"

#include <string.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "images.h"
#include "rules/versions.h"
#include "schemas/redis_keys.h"
#include "snapshots/catalog.h"
#include "stock.h"
#include "store/store.h"
#include "templates.h"

static struct map by_tenant;

static struct map *shelf_of(const char *tenant)
{
    return map_ensure(&by_tenant, tenant, sizeof(struct map));
}

const struct map *registry_of(const char *tenant)
{
    return shelf_of(tenant);
}

const struct map *registry_all(void)
{
    return &by_tenant;
}

static void shelve(struct template_record *record)
{
    free(map_get(shelf_of(record->tenant), record->name));
    map_put(shelf_of(record->tenant), record->name, record);
}

void registry_put(struct template_record *record)
{
    AUTO_FREE char *id = text_format("%s/%s", record->tenant, record->name);
    store_put_listed(KEY_ALL_TEMPLATES, KEY_TEMPLATE, id, template_record_type(), record);
    shelve(record);
}

void registry_erase(const struct template_record *record)
{
    AUTO_FREE char *id = text_format("%s/%s", record->tenant, record->name);
    store_erase_listed(KEY_ALL_TEMPLATES, KEY_TEMPLATE, id);
    free(map_remove(shelf_of(record->tenant), record->name));
}

bool registry_is_stock(const char *reference)
{
    struct template_choice choice;
    struct error any_tag;
    template_parse(reference, &choice, &any_tag);
    choice.digest_prefix[0] = '\0';
    bool is_stock =
        text_equal(choice.name, STOCK_TEMPLATE) || text_equal(choice.name, INTERPRETER_TEMPLATE);
    for (size_t i = 0; i < node_count() && !is_stock; i++) {
        is_stock = template_on_host(&choice, node_at(i)->host.info) != NULL;
    }
    return is_stock;
}

const struct template_record *registry_find(const char *tenant, const char *reference,
                                            struct error *err)
{
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(reference, strcspn(reference, ":@")));
    const struct template_record *record = map_get(shelf_of(tenant), name);
    if (record == NULL) {
        error_set(err, ERR_NO_TEMPLATE, "there is no template `%s`", name);
    }
    return record;
}

bool templates_has_name(const char *tenant, const char *name)
{
    return map_get(shelf_of(tenant), name) != NULL;
}

bool templates_resolve(const char *tenant, struct sandbox_spec *spec, struct error *err)
{
    if (!text_is_empty(spec->built_digest)) {
        return image_find(tenant, spec->built_digest, err) != NULL;
    }
    const struct template_record *record = registry_find(tenant, spec->template_reference, err);
    if (record == NULL) {
        return stock_require(spec->template_reference, err);
    }
    const struct template_version *version = versions_find(record, spec->template_reference, err);
    if (version == NULL) {
        return false;
    }
    spec->built_digest = version->digest;
    spec->vcpus = spec->vcpus != 0 ? spec->vcpus : version->vcpus;
    spec->memory_mib = spec->memory_mib != 0 ? spec->memory_mib : version->memory_mib;
    return true;
}

bool registry_check_name(const char *tenant, const char *name, struct error *err)
{
    if (registry_is_stock(name)) {
        return error_invalid(err, "name", "`%s` is a stock template's name", name);
    }
    if (snapshot_find_listed(tenant, name, err) != NULL) {
        return error_set(err, ERR_EXISTS, "`%s` is a snapshot's name", name);
    }
    return templates_has_name(tenant, name) ||
           map_count(shelf_of(tenant)) < TEMPLATES_PER_TENANT_MAX ||
           error_set(err, ERR_QUOTA, "a tenant may keep %d templates", TEMPLATES_PER_TENANT_MAX);
}

bool registry_publish(const struct build_record *build,
                      const struct template_descriptor *descriptor, struct error *err)
{
    if (!registry_check_name(build->tenant, build->name, err) ||
        !image_add(build->tenant, descriptor, err)) {
        return false;
    }
    uint64_t now = clock_unix_ms();
    const struct template_record *old = map_get(shelf_of(build->tenant), build->name);
    struct template_record record =
        old != NULL ? *old
                    : (struct template_record){build->tenant, build->name, .created_at = now};
    if (!text_is_empty(build->description)) {
        record.description = build->description;
    }
    struct template_version version = {
        .build_id = build->id,
        .digest = descriptor->digest,
        .vcpus = build->vcpus,
        .memory_mib = build->memory_mib,
        .created_at = now,
    };
    for (size_t i = 0; i < descriptor->layers.count; i++) {
        version.size += descriptor->layers.items[i].size;
    }
    struct template_record *changed = versions_tag(&record, &version, build->tags, now, err);
    if (changed != NULL) {
        registry_put(changed);
    }
    return changed != NULL;
}

static void load_template(const void *stored)
{
    shelve(MESSAGE_COPY(template_record, stored));
}

void registry_load(task_fn done)
{
    store_scan(KEY_ALL_TEMPLATES, KEY_TEMPLATE, template_record_type(), load_template, done);
}
