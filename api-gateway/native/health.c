/* The routes that need no key. */
#include "cluster/cluster.h"
#include "native.h"

enum {
    PROBE_TIMEOUT_MS = 2000,
};

static void handle_alive(struct request *request)
{
    request_reply(request, 200, json_pack("{s:s, s:s}", "status", "ok", "version", WARREN_VERSION));
}

static void on_status(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_refuse(request, ERR_NOT_READY, "no broker answers");
        return;
    }
    const struct cluster_status *status = reply;
    for (size_t i = 0; i < status->nodes.count; i++) {
        if (status->nodes.items[i].connected && status->nodes.items[i].ready) {
            handle_alive(request);
            return;
        }
    }
    request_refuse(request, ERR_NOT_READY, "no node is ready");
}

static void handle_ready(struct request *request)
{
    if (!redis_is_connected(cluster.redis)) {
        request_refuse(request, ERR_NOT_READY, "Redis does not answer");
        return;
    }
    /* One attempt: a probe wants to know how things stand now. */
    bus_call(cluster.broker, CALL_CLUSTER_STATUS, &(struct nothing){}, PROBE_TIMEOUT_MS, on_status,
             request);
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
