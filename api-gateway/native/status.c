/* How the cluster stands: one summary, and this gateway's metrics. */
#include <inttypes.h>

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/metrics/monitor.h"
#include "native.h"
#include "tenants/routes.h"
#include "web/json.h"

static uint64_t count_of_kind(struct summary_count_list counts, uint64_t kind)
{
    for (size_t i = 0; i < counts.count; i++) {
        if (counts.items[i].kind == kind) {
            return counts.items[i].count;
        }
    }
    return 0;
}

static json_t *view_total(struct summary_count_list counts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < counts.count; i++) {
        total += counts.items[i].count;
    }
    return json_pack("{s:o}", "total", json_of_number(total));
}

static json_t *add_counts(json_t *view, struct summary_count_list counts,
                          const char *(*name_of)(uint64_t kind))
{
    for (size_t i = 0; i < counts.count; i++) {
        json_object_set_new(view, name_of(counts.items[i].kind),
                            json_of_number(counts.items[i].count));
    }
    return view;
}

static json_t *view_share(uint64_t used, uint64_t limit, bool is_quota)
{
    return json_pack("{s:o, s:o}", "used", json_of_number(used), "limit",
                     is_quota && limit == 0 ? json_null() : json_of_number(limit));
}

static json_t *view_capacity(const struct cluster_summary *summary, bool is_quota)
{
    const struct tenant_limits *used = &summary->used;
    const struct tenant_limits *limits = &summary->limits;
    return json_pack("{s:o, s:o, s:o}", "sandboxes",
                     view_share(used->sandboxes, limits->sandboxes, is_quota), "vcpus",
                     view_share(used->vcpus, limits->vcpus, is_quota), "memory_mib",
                     view_share(used->memory_mib, limits->memory_mib, is_quota));
}

static json_t *view_queue(uint64_t queued, uint64_t running)
{
    return json_pack("{s:o, s:o}", "queued", json_of_number(queued), "running",
                     json_of_number(running));
}

static json_t *view_pools(const struct cluster_summary *summary)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "ready", json_of_number(summary->pool_ready), "target",
                     json_of_number(summary->pool_target), "hits",
                     json_of_number(summary->pool_hits), "misses",
                     json_of_number(summary->pool_misses));
}

/* A tenant learns only whether sandboxes can be made. */
static json_t *view_health(struct summary_count_list hosts, bool is_whole)
{
    static const enum host_condition troubles[] = {HOST_AWAY, HOST_UNFIT};
    json_t *problems = json_array();
    const char *health = "ok";
    for (size_t i = 0; is_whole && i < COUNT_OF(troubles); i++) {
        uint64_t count = count_of_kind(hosts, troubles[i]);
        if (count > 0) {
            health = "degraded";
            json_array_append_new(problems, json_sprintf("%" PRIu64 " %s %s", count,
                                                         count == 1 ? "host is" : "hosts are",
                                                         host_condition_name(troubles[i])));
        }
    }
    if (count_of_kind(hosts, HOST_READY) == 0) {
        health = "down";
        json_array_append_new(problems, json_string("no host is ready"));
    }
    return json_pack("{s:s, s:o}", "health", health, "problems", problems);
}

static void on_summary(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    const struct cluster_summary *summary = reply;
    const struct summary_request *asked = request->state;
    bool is_whole = asked->tenant == NULL;
    json_t *sandboxes = view_total(summary->sandboxes);
    json_object_set_new(sandboxes, "by_state",
                        add_counts(json_object(), summary->sandboxes, sandbox_state_name));
    json_t *view = view_health(summary->hosts, is_whole);
    json_object_set_new(view, "version", json_string(WARREN_VERSION));
    json_object_set_new(view, "time", json_of_time(clock_unix_ms()));
    json_object_set_new(view, "tenant", json_of_text_or_null(asked->tenant));
    json_object_set_new(
        view, "hosts",
        is_whole ? add_counts(view_total(summary->hosts), summary->hosts, host_condition_name)
                 : json_null());
    json_object_set_new(view, "pools", is_whole ? view_pools(summary) : json_null());
    json_object_set_new(view, "capacity", view_capacity(summary, !is_whole));
    json_object_set_new(view, "sandboxes", sandboxes);
    json_object_set_new(view, "jobs", view_queue(summary->jobs_queued, summary->jobs_running));
    json_object_set_new(view, "builds",
                        view_queue(summary->builds_queued, summary->builds_running));
    request_reply(request, 200, view);
}

static void handle_status(struct request *request)
{
    struct summary_request *asked = REQUEST_NEW(request, struct summary_request);
    request->state = asked;
    struct error err;
    if (tenant_choose_or_all(request, &asked->tenant, &err)) {
        cluster_call(CALL_SUMMARIZE, asked, 0, on_summary, request);
    } else {
        request_fail(request, &err);
    }
}

static void handle_metrics(struct request *request)
{
    AUTO_BUFFER body = {0};
    monitor_scrape(&body);
    request_reply_bytes(request, 200, METRICS_CONTENT_TYPE, buffer_bytes(&body));
}

const struct route native_status_routes[] = {
    {"GET", "/v1/status", .handle = handle_status},
    {"GET", "/metrics", .handle = handle_metrics, .access = ACCESS_OPERATOR},
    {0},
};
