/* What tenants have used. The broker has each one's total and latest day, and Redis the days before
 * that. */
#include <string.h>
#include <sys/param.h>

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/core/map.h"
#include "common/core/text.h"
#include "routes.h"
#include "schemas/redis_keys.h"
#include "web/json.h"

enum {
    DATE_LENGTH = sizeof("2026-01-31") - 1,
    MS_PER_SECOND = 1000,
};

struct row {
    const struct tenant_record *tenant;
    struct usage_amount amount;
};

struct report {
    struct request *request;
    const char *only; /* a tenant, or NULL for all */
    bool has_period;
    uint64_t first_day;
    uint64_t last_day;
    uint64_t day; /* being read */
    struct map rows;
};

static json_t *view_day(const struct report *report, uint64_t day)
{
    struct timestamp midnight = clock_format(day * MS_PER_DAY);
    return report->has_period ? json_stringn(midnight.text, DATE_LENGTH) : json_null();
}

static void send_report(struct report *report)
{
    json_t *items = json_array();
    MAP_FOREACH(const struct row, row, &report->rows) {
        json_array_append_new(
            items,
            json_pack("{s:o, s:o, s:o}", "tenant", json_of_text(row->tenant->name), "vcpu_seconds",
                      json_of_number(row->amount.vcpu_ms / MS_PER_SECOND), "memory_mib_seconds",
                      json_of_number(row->amount.memory_mib_ms / MS_PER_SECOND)));
    }
    request_reply(report->request, 200,
                  json_pack("{s:o, s:o, s:o, s:n}", "from", view_day(report, report->first_day),
                            "to", view_day(report, report->last_day), "data", items,
                            "next_cursor"));
}

static bool add_stored(struct report *report, const char *tenant, const redisReply *stored,
                       struct error *err)
{
    struct row *row = map_get(&report->rows, tenant);
    /* The day of the meter is counted already, even if it has ended since. */
    if (row == NULL || stored->type == REDIS_REPLY_NIL ||
        report->day >= row->tenant->meter.counted_at / MS_PER_DAY) {
        return true;
    }
    AUTO_FREE struct usage_amount *amount = redis_decode(usage_amount_type(), stored, err);
    if (amount == NULL) {
        return false;
    }
    row->amount.vcpu_ms += amount->vcpu_ms;
    row->amount.memory_mib_ms += amount->memory_mib_ms;
    return true;
}

static void read_day(struct report *report);

static void on_day(void *context, const redisReply *reply, const struct error *err)
{
    struct report *report = context;
    if (err != NULL) {
        request_fail(report->request, err);
        return;
    }
    struct error damage;
    bool is_sound = report->only == NULL || add_stored(report, report->only, reply, &damage);
    for (size_t i = 0; is_sound && report->only == NULL && i + 1 < reply->elements; i += 2) {
        is_sound = add_stored(report, reply->element[i]->str, reply->element[i + 1], &damage);
    }
    if (!is_sound) {
        request_fail(report->request, &damage);
        return;
    }
    report->day++;
    read_day(report);
}

/* One at a time, so that a long period holds up neither Redis nor this loop. */
static void read_day(struct report *report)
{
    if (!report->has_period || report->day > MIN(report->last_day, clock_unix_ms() / MS_PER_DAY)) {
        send_report(report);
        return;
    }
    struct redis_command command = {0};
    redis_add(&command, report->only == NULL ? "HGETALL" : "HGET");
    redis_addf(&command, KEY_USAGE_DAY, (unsigned long long)report->day);
    if (report->only != NULL) {
        redis_add(&command, report->only);
    }
    redis_send(cluster.redis, &command, on_day, report);
}

static void on_tenants(void *context, const void *reply, const struct error *err)
{
    struct report *report = context;
    struct request *request = report->request;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct tenant_statuses *all = request_keep(request, MESSAGE_COPY(tenant_statuses, reply));
    if (report->only != NULL && all->tenants.count == 0) {
        request_refuse(request, ERR_NOT_FOUND, "there is no tenant `%s`", report->only);
        return;
    }
    for (size_t i = 0; i < all->tenants.count; i++) {
        struct row *row = REQUEST_NEW(request, struct row);
        row->tenant = &all->tenants.items[i].record;
        const struct usage_meter *meter = &row->tenant->meter;
        uint64_t latest_day = meter->counted_at / MS_PER_DAY;
        if (!report->has_period) {
            row->amount = meter->total;
        } else if (report->first_day <= latest_day && latest_day <= report->last_day) {
            row->amount = meter->day;
        }
        map_put(&report->rows, row->tenant->name, row);
    }
    report->day = report->first_day;
    read_day(report);
}

/* Leaves `*day` alone if the query lacks the name. */
static bool read_date(struct report *report, const char *name, uint64_t *day, struct error *err)
{
    const char *date = request_query(report->request, name);
    if (date == NULL) {
        return true;
    }
    AUTO_FREE char *midnight = text_format("%sT00:00:00.000Z", date);
    uint64_t unix_ms = 0;
    if (strlen(date) != DATE_LENGTH || !clock_parse(midnight, &unix_ms) ||
        !text_equal(clock_format(unix_ms).text, midnight)) {
        return error_invalid(err, name, "%s must be a date, such as 2026-01-31", name);
    }
    report->has_period = true;
    *day = unix_ms / MS_PER_DAY;
    return true;
}

static bool read_period(struct report *report, struct error *err)
{
    report->last_day = clock_unix_ms() / MS_PER_DAY;
    uint64_t oldest_day = report->last_day - USAGE_DAYS_KEPT;
    report->first_day = oldest_day;
    if (!read_date(report, "from", &report->first_day, err) ||
        !read_date(report, "to", &report->last_day, err)) {
        return false;
    }
    if (MIN(report->first_day, report->last_day) < oldest_day) {
        return error_invalid(err, report->first_day < oldest_day ? "from" : "to",
                             "usage by day is kept for %d days", USAGE_DAYS_KEPT);
    }
    return report->first_day <= report->last_day ||
           error_invalid(err, "from", "the period ends before it begins");
}

static void clear_rows(void *rows)
{
    map_clear(rows);
}

static void handle_usage(struct request *request)
{
    struct report *report = REQUEST_NEW(request, struct report);
    report->request = request;
    request_defer(request, clear_rows, &report->rows);
    struct error err;
    if (tenant_choose_or_all(request, &report->only, &err) && read_period(report, &err)) {
        cluster_call(CALL_LIST_TENANTS, &(struct tenant_record){.name = report->only}, 0,
                     on_tenants, report);
    } else {
        request_fail(request, &err);
    }
}

const struct route usage_routes[] = {
    {"GET", "/v1/usage", .handle = handle_usage},
    {0},
};
