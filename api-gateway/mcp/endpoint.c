/* The protocol's methods. */
#include <string.h>

#include "call.h"
#include "common/core/text.h"
#include "mcp.h"
#include "scope.h"
#include "tools.h"

enum {
    MESSAGE_MAX = 16 * MIB,
    CACHE_MS = 300000, /* for what only an upgrade changes */
};

static json_t *capabilities(void)
{
    return json_pack("{s:{}}", "tools");
}

/* Takes the reference. */
static void reply_cacheable(struct rpc_message *message, json_t *result)
{
    if (message->is_self_contained) {
        json_object_set_new(result, "ttlMs", json_integer(CACHE_MS));
        json_object_set_new(result, "cacheScope", json_string("private"));
    }
    mcp_reply(message, result);
}

/* The session's id is stored nowhere. It only tells one client's request ids from another's. */
static void initialize(struct rpc_message *message)
{
    const char *wanted = json_string_value(json_object_get(message->params, "protocolVersion"));
    struct id session = id_new("mcp_");
    http_add_header(message->request->exchange, "mcp-session-id", session.text);
    message->is_self_contained = false;
    mcp_reply(message,
              json_pack("{s:s, s:o, s:o, s:s}", "protocolVersion", mcp_agree_revision(wanted),
                        "capabilities", capabilities(), "serverInfo", mcp_server_info(),
                        "instructions", tools_instructions()));
}

static void discover(struct rpc_message *message)
{
    reply_cacheable(message, json_pack("{s:o, s:o, s:s}", "supportedVersions", mcp_revisions(),
                                       "capabilities", capabilities(), "instructions",
                                       tools_instructions()));
}

static void ping(struct rpc_message *message)
{
    mcp_reply(message, json_object());
}

static void list_tools(struct rpc_message *message)
{
    reply_cacheable(message, json_pack("{s:O}", "tools", tools_descriptions()));
}

static const struct {
    const char *name;
    void (*serve)(struct rpc_message *message);
} methods[] = {
    {"initialize", initialize}, {"server/discover", discover}, {"ping", ping},
    {"tools/list", list_tools}, {"tools/call", tools_call},
};

static void take_notification(struct rpc_message *message)
{
    if (text_equal(message->method, "notifications/cancelled")) {
        call_cancel(message->request, json_object_get(message->params, "requestId"));
    }
    request_reply_empty(message->request, 202);
}

/* The protocol asks for this, against pages that rebind their name to a local server. */
static bool check_origin(const struct request *request, struct error *err)
{
    const char *origin = request_header(request, "origin");
    const char *host = origin == NULL ? NULL : text_after(strstr(origin, "://"), "://");
    return origin == NULL || text_equal(host, request->http->host) ||
           error_set(err, ERR_FORBIDDEN, "a page of another origin may not call /mcp");
}

static void handle_message(struct request *request)
{
    struct error err;
    request->state = check_origin(request, &err) ? scope_read(request, &err) : NULL;
    if (request->state == NULL) {
        request_fail(request, &err);
        return;
    }
    struct rpc_message *message = mcp_read_message(request);
    if (message == NULL) {
        return;
    }
    if (message->id == NULL) {
        take_notification(message);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (text_equal(message->method, methods[i].name)) {
            methods[i].serve(message);
            return;
        }
    }
    mcp_refuse(message, RPC_NO_METHOD, "there is no method '%.64s'", message->method);
}

const struct route mcp_routes[] = {
    {"POST", "/mcp", .handle = handle_message, .body = BODY_BYTES, .body_limit = MESSAGE_MAX},
    {0},
};
