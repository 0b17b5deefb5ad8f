#include "meters.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/metrics/metrics.h"
#include "rules/usage.h"
#include "schemas/redis_keys.h"
#include "store/store.h"
#include "tenants.h"

enum {
    UPDATE_INTERVAL_MS = 60 * 1000,
    MS_PER_SECOND = 1000,
};

static struct timer *ticker;

static void save_day(void *context, uint64_t day, const struct usage_amount *amount)
{
    const struct tenant_record *tenant = context;
    AUTO_FREE char *key = text_format(KEY_USAGE_DAY, (unsigned long long)day);
    struct redis_command command = {0};
    redis_add(&command, "HSET");
    redis_add(&command, key);
    redis_add(&command, tenant->name);
    redis_add_message(&command, usage_amount_type(), amount);
    store_write(&command);
    AUTO_FREE char *expiry = text_format("%llu", (day + 1 + USAGE_DAYS_KEPT) * MS_PER_DAY);
    store_write_words("PEXPIREAT", key, expiry, NULL);
}

void meter_update(struct tenant_status *tenant)
{
    struct tenant_record *record = &tenant->record;
    struct usage_meter *meter = &record->meter;
    if (ticker == NULL || (meter->vcpus == 0 && tenant->usage.vcpus == 0)) {
        return;
    }
    usage_count(meter, clock_unix_ms(), save_day, record);
    meter->vcpus = tenant->usage.vcpus;
    meter->memory_mib = tenant->usage.memory_mib;
    store_put(tenant_record_type(), record, 0, KEY_TENANT, record->name);
}

static void update_all(void *context)
{
    MAP_FOREACH(struct tenant_status, tenant, tenants_all()) {
        meter_update(tenant);
    }
}

void meters_start(void)
{
    ticker = timer_new(update_all, NULL);
    timer_repeat(ticker, UPDATE_INTERVAL_MS);
    update_all(NULL);
}

static void ignore_day(void *context, uint64_t day, const struct usage_amount *amount)
{
}

/* On copies, so that a scrape writes nothing. */
void meters_collect_metrics(void)
{
    uint64_t now = clock_unix_ms();
    MAP_FOREACH(const struct tenant_status, tenant, tenants_all()) {
        struct usage_meter meter = tenant->record.meter;
        usage_count(&meter, now, ignore_day, NULL);
        METRIC_SET(warren_tenant_vcpu_seconds_total, .labels = {tenant->record.name},
                   .value = (double)meter.total.vcpu_ms / MS_PER_SECOND);
        METRIC_SET(warren_tenant_memory_mib_seconds_total, .labels = {tenant->record.name},
                   .value = (double)meter.total.memory_mib_ms / MS_PER_SECOND);
    }
}
