/* envd's surface, and its small routes. */
#include <string.h>

#include "admission.h"
#include "common/core/text.h"
#include "e2b.h"
#include "errors.h"
#include "sample.h"
#include "target.h"
#include "tokens.h"
#include "views.h"
#include "web/json.h"

/* ---- /health ---- */

static void on_pinged(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        request_reply_empty(context, 204);
    }
}

/* A client whose stream was cut asks here why, perhaps before the sandbox's record has changed. */
static void ping(struct request *request)
{
    request->guest->passive = true;
    guest_call(request->guest, METHOD_GET_STATS, NULL, on_pinged, request);
}

/* Anyone may ask, but only the token's holder gets to disturb the guest. */
static void check_health(struct request *request)
{
    if (envd_token_opens(request->sandbox, request_header(request, ENVD_TOKEN_HEADER))) {
        with_e2b_guest(request, ping);
    } else if (request->sandbox->state == STATE_RUNNING) {
        request_reply_empty(request, 204);
    } else {
        request_refuse(request, ERR_NOT_RUNNING, "the sandbox does not run");
    }
}

static void handle_health(struct request *request)
{
    with_target_sandbox(request, check_health);
}

/* ---- /envs and /metrics ---- */

static void send_variables(struct request *request)
{
    request_reply(request, 200, json_of_variables(&request->sandbox->spec.env));
}

static void handle_variables(struct request *request)
{
    with_envd_access(request, send_variables);
}

static void on_sample(void *context, const struct sample *sample, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
        return;
    }
    const struct guest_stats *stats = &sample->stats;
    request_reply(
        context, 200,
        json_pack(
            "{s:o, s:o, s:f, s:o, s:o, s:o, s:o, s:o}", "ts",
            json_of_number(sample->taken_at / 1000), "cpu_count", json_of_number(stats->cpu_count),
            "cpu_used_pct", sample->cpu_used_percent, "mem_total",
            json_of_number(stats->memory_total), "mem_used", json_of_number(stats->memory_used),
            "mem_cache", json_of_number(stats->memory_cached), "disk_used",
            json_of_number(stats->disk_used), "disk_total", json_of_number(stats->disk_total)));
}

static void measure(struct request *request)
{
    sample_take(request->tenant, request->sandbox_id, on_sample, request);
}

static void handle_metrics(struct request *request)
{
    with_envd_access(request, measure);
}

/* ---- CORS. Any origin may call, since a browser never adds a token by itself ---- */

static void allow_any_origin(struct request *request)
{
    http_add_header(request->exchange, "access-control-allow-origin", "*");
    http_add_header(request->exchange, "access-control-expose-headers", "*");
}

static void handle_preflight(struct request *request)
{
    /* A wildcard would not cover Authorization. */
    const char *headers = request_header(request, "access-control-request-headers");
    if (headers != NULL) {
        http_add_header(request->exchange, "access-control-allow-headers", headers);
    }
    http_add_header(request->exchange, "access-control-allow-methods", "GET, HEAD, POST");
    http_add_header(request->exchange, "access-control-max-age", "7200");
    request_reply_empty(request, 204);
}

/* A preflight lacks the routing headers, and only says that they will follow. */
static bool announces_routing(const struct http_request *http)
{
    const char *headers = http_header(http, "access-control-request-headers");
    return text_equal(http->method, "OPTIONS") && headers != NULL &&
           strcasestr(headers, "e2b-sandbox-id") != NULL;
}

static bool claims(const struct http_request *http)
{
    struct e2b_target target = e2b_target_of(http);
    if (target.routing != ROUTED_NOWHERE) {
        return target.port == ENVD_PORT;
    }
    return text_equal(http->path, "/files") || announces_routing(http);
}

static const struct route routes[] = {
    {"GET", "/health", handle_health, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/envs", handle_variables, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/metrics", handle_metrics, ACCESS_OPEN, .body = BODY_STREAMED},
    {"OPTIONS", "/{path...}", handle_preflight, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};

static const struct route *const tables[] = {envd_rpc_routes, envd_file_routes, routes, NULL};

const struct surface e2b_envd_surface = {
    .claims = claims,
    .tables = tables,
    .prepare = allow_any_origin,
    .send_error = e2b_send_envd_error,
};
