#include "reservations.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"
#include "jobs/hosts.h"
#include "nodes.h"
#include "rules/versions.h"
#include "schemas/redis_keys.h"
#include "store/store.h"
#include "templates.h"
#include "tenants/tenants.h"

/* What a pool's sandboxes are now. */
struct member {
    char reference[TEMPLATE_REFERENCE_MAX + 1];
    struct sandbox_spec spec; /* it borrows the reference */
};

static struct map by_tenant; /* of struct reservation_record */

static bool resolve(const char *tenant, const struct reservation *pool, struct member *member,
                    struct error *err)
{
    snprintf(member->reference, sizeof(member->reference), "%s:%s", pool->name, pool->tag);
    struct sandbox_spec *spec = &member->spec;
    *spec = (struct sandbox_spec){
        .template_reference = member->reference,
        .vcpus = pool->vcpus,
        .memory_mib = pool->memory_mib,
    };
    bool is_found = templates_resolve(tenant, spec, err);
    spec->vcpus = spec->vcpus != 0 ? spec->vcpus : VCPUS_DEFAULT;
    spec->memory_mib = spec->memory_mib != 0 ? spec->memory_mib : MEMORY_MIB_DEFAULT;
    return is_found;
}

static struct reservation_record record_of(const char *tenant)
{
    const struct reservation_record *record = map_get(&by_tenant, tenant);
    return record != NULL ? *record : (struct reservation_record){.tenant = tenant};
}

static void remember(const void *stored)
{
    struct reservation_record *record = MESSAGE_COPY(reservation_record, stored);
    free(map_get(&by_tenant, record->tenant));
    map_put(&by_tenant, record->tenant, record);
}

static void save(const struct reservation_record *record)
{
    store_put_listed(KEY_ALL_RESERVATIONS, KEY_RESERVATIONS, record->tenant,
                     reservation_record_type(), record);
    remember(record);
    reservations_spread();
}

void reservations_load(task_fn done)
{
    store_scan(KEY_ALL_RESERVATIONS, KEY_RESERVATIONS, reservation_record_type(), remember, done);
}

/* A new version may be larger, or the quota smaller, than when the pool was set. */
static uint64_t size_within_quota(const char *tenant, const struct sandbox_spec *one, uint64_t size)
{
    for (; size > 0; size /= 2) {
        struct sandbox_spec total = {.vcpus = size * one->vcpus,
                                     .memory_mib = size * one->memory_mib};
        struct error over_quota;
        if (tenant_check_fit(tenant, size, &total, &over_quota)) {
            break;
        }
    }
    return size;
}

void reservations_spread(void)
{
    for (size_t i = 0; i < node_count(); i++) {
        pools_clear_reserved(&node_at(i)->host.pools);
    }
    MAP_FOREACH(const struct reservation_record, record, &by_tenant) {
        for (size_t i = 0; i < record->pools.count; i++) {
            struct member member;
            struct error err;
            if (resolve(record->tenant, &record->pools.items[i], &member, &err)) {
                uint64_t size =
                    size_within_quota(record->tenant, &member.spec, record->pools.items[i].size);
                placement_spread(nodes_hosts(), node_count(), &member.spec, size);
            }
        }
    }
}

static bool check_exists(const char *tenant, const struct reservation *pool, struct error *err)
{
    struct member member;
    return resolve(tenant, pool, &member, err) && hosts_could_run(&member.spec, err);
}

void reservations_drop_orphans(const char *tenant)
{
    struct reservation_record record = record_of(tenant);
    struct reservation kept[POOLS_PER_TENANT_MAX];
    size_t count = 0;
    for (size_t i = 0; i < record.pools.count; i++) {
        struct error err;
        if (check_exists(tenant, &record.pools.items[i], &err) || err.code != ERR_NO_TEMPLATE) {
            kept[count++] = record.pools.items[i];
        }
    }
    if (count < record.pools.count) {
        save(&(struct reservation_record){tenant, {kept, count}});
    }
}

/* ---- For gateways ---- */

/* With its sizes, its digest, and how many of its sandboxes are ready. */
static struct reservation describe(const char *tenant, struct reservation pool)
{
    struct member member;
    struct error err;
    bool is_found = resolve(tenant, &pool, &member, &err);
    pool.vcpus = member.spec.vcpus;
    pool.memory_mib = member.spec.memory_mib;
    pool.digest = member.spec.built_digest;
    for (size_t i = 0; is_found && i < node_count(); i++) {
        const struct node *node = node_at(i);
        struct shape shape;
        if (node->connected && placement_shape_on(&node->host, &member.spec, &shape)) {
            pool.ready = MIN(pool.size, pool.ready + pools_ready(&node->host.pools, &shape));
        }
    }
    return pool;
}

void reservations_serve_list(struct bus_exchange *exchange, const void *request)
{
    struct reservation_record record = record_of(((const struct template_query *)request)->tenant);
    struct reservation pools[POOLS_PER_TENANT_MAX];
    for (size_t i = 0; i < record.pools.count; i++) {
        pools[i] = describe(record.tenant, record.pools.items[i]);
    }
    record.pools.items = pools;
    store_answer(exchange, reservation_record_type(), &record);
}

/* Warm sandboxes use no quota until they are claimed, but a tenant keeps no more than it may run.
 */
static bool check_bounds(const struct reservation_record *record, bool by_operator,
                         struct error *err)
{
    uint64_t count = 0;
    struct sandbox_spec total = {0};
    for (size_t i = 0; i < record->pools.count; i++) {
        struct reservation pool = describe(record->tenant, record->pools.items[i]);
        count += pool.size;
        total.vcpus += pool.size * pool.vcpus;
        total.memory_mib += pool.size * pool.memory_mib;
    }
    if (!by_operator && count > settings.tenant_pool_max) {
        return error_set(err, ERR_QUOTA,
                         "a tenant's pools may hold %" PRIu64 " sandboxes in all, not %" PRIu64,
                         settings.tenant_pool_max, count);
    }
    return tenant_check_fit(record->tenant, count, &total, err);
}

static bool put(const struct reservation_request *request, struct reservation wish,
                struct error *err)
{
    struct reservation_record record = record_of(request->tenant);
    struct reservation pools[POOLS_PER_TENANT_MAX + 1];
    size_t count = 0;
    for (size_t i = 0; i < record.pools.count; i++) {
        const struct reservation *pool = &record.pools.items[i];
        if (!text_equal(pool->name, wish.name) || !text_equal(pool->tag, wish.tag)) {
            pools[count++] = *pool;
        }
    }
    bool is_known = count < record.pools.count;
    if ((wish.size > 0 || !is_known) && !check_exists(request->tenant, &wish, err)) {
        return false;
    }
    if (wish.size > 0) {
        pools[count++] = wish;
    }
    if (count > POOLS_PER_TENANT_MAX) {
        return error_set(err, ERR_QUOTA, "a tenant may have %d pools", POOLS_PER_TENANT_MAX);
    }
    record.pools = (struct reservation_list){pools, count};
    if (wish.size > 0 && !check_bounds(&record, request->by_operator, err)) {
        return false;
    }
    save(&record);
    return true;
}

void reservations_serve_put(struct bus_exchange *exchange, const void *message)
{
    const struct reservation_request *request = message;
    struct reservation wish = request->pool;
    wish.tag = tag_canonical(wish.tag);
    struct error err;
    if (put(request, wish, &err)) {
        struct reservation shown = describe(request->tenant, wish);
        store_answer(exchange, reservation_type(), &shown);
    } else {
        bus_answer(exchange, NULL, &err);
    }
}
