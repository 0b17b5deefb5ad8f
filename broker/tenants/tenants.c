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

struct tenant {
    struct tenant_status status;  /* first; it owns its name */
    struct tenant_limits of_jobs; /* their part of the usage */
};

static struct map by_name;
static task_fn on_loaded;

static struct tenant_status *find_or_add(const char *name)
{
    struct tenant_status *tenant = map_get(&by_name, name);
    if (tenant == NULL) {
        tenant = &NEW(struct tenant)->status;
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

static bool check_limits(const struct tenant_limits *limits, struct tenant_limits used,
                         uint64_t count, const struct sandbox_spec *total, struct error *err)
{
    return check_limit("sandboxes", used.sandboxes, count, limits->sandboxes, err) &&
           check_limit("vCPUs", used.vcpus, total->vcpus, limits->vcpus, err) &&
           check_limit("MiB of memory", used.memory_mib, total->memory_mib, limits->memory_mib,
                       err);
}

bool tenant_check_quota(const char *name, const struct sandbox_spec *spec, struct error *err)
{
    const struct tenant_status *tenant = find_or_add(name);
    return check_limits(&tenant->record.limits, tenant->usage, 1, spec, err);
}

bool tenant_check_fit(const char *name, uint64_t count, const struct sandbox_spec *total,
                      struct error *err)
{
    return check_limits(&find_or_add(name)->record.limits, (struct tenant_limits){0}, count, total,
                        err);
}

bool tenant_fits_without_jobs(const char *name, const struct sandbox_spec *spec)
{
    const struct tenant *tenant = (struct tenant *)find_or_add(name);
    struct tenant_limits used = tenant->status.usage;
    used.sandboxes -= tenant->of_jobs.sandboxes;
    used.vcpus -= tenant->of_jobs.vcpus;
    used.memory_mib -= tenant->of_jobs.memory_mib;
    struct error over_quota;
    return check_limits(&tenant->status.record.limits, used, 1, spec, &over_quota);
}

static void add_to(struct tenant_limits *usage, const struct sandbox_spec *spec)
{
    usage->sandboxes++;
    usage->vcpus += spec->vcpus;
    usage->memory_mib += spec->memory_mib;
}

static void take_from(struct tenant_limits *usage, const struct sandbox_spec *spec)
{
    usage->sandboxes--;
    usage->vcpus -= spec->vcpus;
    usage->memory_mib -= spec->memory_mib;
}

void tenant_reserve(const char *name, const struct sandbox_spec *spec)
{
    struct tenant *tenant = (struct tenant *)find_or_add(name);
    add_to(&tenant->status.usage, spec);
    if (!text_is_empty(spec->job_id)) {
        add_to(&tenant->of_jobs, spec);
    }
    meter_update(&tenant->status);
}

void tenant_release(const char *name, const struct sandbox_spec *spec)
{
    struct tenant *tenant = (struct tenant *)find_or_add(name);
    take_from(&tenant->status.usage, spec);
    if (!text_is_empty(spec->job_id)) {
        take_from(&tenant->of_jobs, spec);
    }
    meter_update(&tenant->status);
}

/* A job's sandbox goes with its attempt, so it adds nothing to what a tenant keeps. */
static bool is_kept(const struct sandbox_record *sandbox)
{
    return text_is_empty(sandbox->spec.job_id);
}

bool tenant_check_total(const struct sandbox_record *sandbox, struct error *err)
{
    const struct tenant_status *tenant = find_or_add(sandbox->tenant);
    return !is_kept(sandbox) || check_limit("sandboxes in any state", tenant->usage.total_sandboxes,
                                            1, tenant->record.limits.total_sandboxes, err);
}

void tenant_count_sandbox(const struct sandbox_record *sandbox)
{
    if (is_kept(sandbox)) {
        find_or_add(sandbox->tenant)->usage.total_sandboxes++;
    }
}

void tenant_forget_sandbox(const struct sandbox_record *sandbox)
{
    if (is_kept(sandbox)) {
        find_or_add(sandbox->tenant)->usage.total_sandboxes--;
    }
}

static struct tenant_status *save(const char *name, struct tenant_limits limits)
{
    struct tenant_status *tenant = find_or_add(name);
    tenant->record.limits = limits;
    if (tenant->record.created_at == 0) {
        tenant->record.created_at = clock_unix_ms();
    }
    store_put_listed(KEY_ALL_TENANTS, KEY_TENANT, name, tenant_record_type(), &tenant->record);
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
