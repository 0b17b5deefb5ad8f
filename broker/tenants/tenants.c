#include "tenants.h"

#include <inttypes.h>

#include "common/core/clock.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "keys.h"
#include "meters.h"
#include "schemas/redis_keys.h"
#include "store/store.h"

static struct map by_name; /* of struct tenant_status, which owns its name */
static task_fn on_loaded;

static struct tenant_status *find_or_add(const char *name)
{
    struct tenant_status *tenant = map_get(&by_name, name);
    if (tenant == NULL) {
        tenant = NEW(struct tenant_status);
        tenant->record.name = text_copy(name);
        map_put(&by_name, name, tenant);
    }
    return tenant;
}

const struct map *tenants_all(void)
{
    return &by_name;
}

const struct tenant_record *tenant_find(const char *name)
{
    const struct tenant_status *tenant = map_get(&by_name, name);
    return tenant == NULL ? NULL : &tenant->record;
}

static bool check_limit(const char *what, uint64_t used, uint64_t wanted, uint64_t limit,
                        struct error *err)
{
    return limit == 0 || used + wanted <= limit ||
           error_set(err, ERR_QUOTA,
                     "the tenant's quota is %" PRIu64 " %s: %" PRIu64 " are in use, and this needs "
                     "%" PRIu64,
                     limit, what, used, wanted);
}

bool tenant_check_quota(const char *name, const struct sandbox_spec *spec, struct error *err)
{
    const struct tenant_status *tenant = find_or_add(name);
    const struct tenant_limits *used = &tenant->usage;
    const struct tenant_limits *limits = &tenant->record.limits;
    return check_limit("sandboxes", used->sandboxes, 1, limits->sandboxes, err) &&
           check_limit("vCPUs", used->vcpus, spec->vcpus, limits->vcpus, err) &&
           check_limit("MiB of memory", used->memory_mib, spec->memory_mib, limits->memory_mib,
                       err);
}

bool tenant_check_fit(const char *name, uint64_t count, const struct sandbox_spec *total,
                      struct error *err)
{
    const struct tenant_limits *limits = &find_or_add(name)->record.limits;
    return check_limit("sandboxes", 0, count, limits->sandboxes, err) &&
           check_limit("vCPUs", 0, total->vcpus, limits->vcpus, err) &&
           check_limit("MiB of memory", 0, total->memory_mib, limits->memory_mib, err);
}

void tenant_reserve(const char *name, const struct sandbox_spec *spec)
{
    struct tenant_status *tenant = find_or_add(name);
    tenant->usage.sandboxes++;
    tenant->usage.vcpus += spec->vcpus;
    tenant->usage.memory_mib += spec->memory_mib;
    meter_update(tenant);
}

void tenant_release(const char *name, const struct sandbox_spec *spec)
{
    struct tenant_status *tenant = find_or_add(name);
    tenant->usage.sandboxes--;
    tenant->usage.vcpus -= spec->vcpus;
    tenant->usage.memory_mib -= spec->memory_mib;
    meter_update(tenant);
}

static struct tenant_status *save(const char *name, struct tenant_limits limits)
{
    struct tenant_status *tenant = find_or_add(name);
    tenant->record.limits = limits;
    if (tenant->record.created_at == 0) {
        tenant->record.created_at = clock_unix_ms();
    }
    store_put(tenant_record_type(), &tenant->record, 0, KEY_TENANT, name);
    store_write_words("SADD", KEY_ALL_TENANTS, name, NULL);
    return tenant;
}

void tenants_serve_put(struct bus_exchange *exchange, const void *request)
{
    const struct tenant_record *wish = request;
    if (tenant_find(wish->name) == NULL && map_count(&by_name) >= TENANTS_MAX) {
        struct error err;
        error_set(&err, ERR_QUOTA, "a cluster may have %d tenants", TENANTS_MAX);
        bus_answer(exchange, NULL, &err);
        return;
    }
    const struct tenant_status *tenant = save(wish->name, wish->limits);
    keys_set_rate(wish->name, wish->limits.requests_per_second);
    store_answer(exchange, tenant_status_type(), tenant);
}

void tenants_serve_list(struct bus_exchange *exchange, const void *request)
{
    const char *only = ((const struct tenant_record *)request)->name;
    AUTO_FREE struct tenant_status *items = NEW_ARRAY(struct tenant_status, map_count(&by_name));
    struct tenant_statuses reply = {.tenants.items = items};
    MAP_FOREACH(struct tenant_status, tenant, &by_name) {
        if (text_is_empty(only) || text_equal(only, tenant->record.name)) {
            meter_update(tenant);
            items[reply.tenants.count++] = *tenant;
        }
    }
    store_answer(exchange, tenant_statuses_type(), &reply);
}

static void load_tenant(const void *stored)
{
    const struct tenant_record *record = stored;
    struct tenant_status *tenant = find_or_add(record->name);
    tenant->record.limits = record->limits;
    tenant->record.meter = record->meter;
    tenant->record.created_at = record->created_at;
}

static void after_scan(void *context)
{
    if (tenant_find(FIRST_TENANT) == NULL) {
        save(FIRST_TENANT, (struct tenant_limits){0});
    }
    on_loaded(NULL);
}

void tenants_load(task_fn done)
{
    on_loaded = done;
    store_scan(KEY_ALL_TENANTS, KEY_TENANT, tenant_record_type(), load_tenant, after_scan);
}
