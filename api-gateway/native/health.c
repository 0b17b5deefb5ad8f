/* The routes that need no key. */
#include "cluster/cluster.h"
#include "native.h"

enum {
    PROBE_TIMEOUT_MS = 2000,
    PROBE_REST_MS = 50,
};

static void handle_alive(struct request *request)
{
    request_reply(request, 200, json_pack("{s:s, s:s}", "status", "ok", "version", WARREN_VERSION));
}

/* Anyone may probe, and a large fleet's status is work for the broker. So probes share a call, and
 * calls keep a distance. Each probe is answered by one that began after it came. */
static struct {
    struct buffer waiting; /* of struct request *, for the next call */
    struct buffer asking;
    struct timer *rest;
    bool is_busy; /* with a call, or the rest after it */
} probes;

static const char *problem_of(const struct cluster_status *status)
{
    for (size_t i = 0; i < status->nodes.count; i++) {
        if (status->nodes.items[i].connected && status->nodes.items[i].ready) {
            return NULL;
        }
    }
    return "no node is ready";
}

static void on_status(void *context, const void *reply, const struct error *err)
{
    const char *problem = err != NULL ? "no broker answers" : problem_of(reply);
    struct request **requests = (struct request **)probes.asking.data;
    for (size_t i = 0; i < probes.asking.size / sizeof(struct request *); i++) {
        if (problem != NULL) {
            request_refuse(requests[i], ERR_NOT_READY, "%s", problem);
        } else {
            handle_alive(requests[i]);
        }
    }
    buffer_free(&probes.asking);
    timer_start(probes.rest, PROBE_REST_MS);
}

/* One attempt: a probe wants to know how things stand now. */
static void ask_broker(void *context)
{
    probes.is_busy = probes.waiting.size > 0;
    if (probes.is_busy) {
        probes.asking = probes.waiting;
        probes.waiting = (struct buffer){0};
        bus_call(cluster.broker, CALL_CLUSTER_STATUS, &(struct nothing){}, PROBE_TIMEOUT_MS,
                 on_status, NULL);
    }
}

static void handle_ready(struct request *request)
{
    if (!redis_is_connected(cluster.redis)) {
        request_refuse(request, ERR_NOT_READY, "Redis does not answer");
        return;
    }
    if (probes.rest == NULL) {
        probes.rest = timer_new(ask_broker, NULL);
    }
    buffer_append(&probes.waiting, BYTES_OF(&request, sizeof(struct request *)));
    if (!probes.is_busy) {
        ask_broker(NULL);
    }
}

static void handle_openapi(struct request *request)
{
    request_reply_bytes(request, 200, "application/json", bytes_of_text(openapi_json));
}

static void handle_core_openapi(struct request *request)
{
    request_reply_bytes(request, 200, "application/json", bytes_of_text(native_core_document()));
}

const struct route native_health_routes[] = {
    {"GET", "/health", handle_alive, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/healthz", handle_alive, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/livez", handle_alive, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/readyz", handle_ready, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/openapi.json", handle_openapi, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/openapi-m1.json", handle_core_openapi, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};
