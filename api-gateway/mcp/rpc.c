#include "rpc.h"

#include "common/core/text.h"
#include "web/body.h"
#include "web/json.h"

#define META_PREFIX "io.modelcontextprotocol/"
#define SELF_CONTAINED_REVISION "2026-07-28"

/* Newest first. */
static const char *const handshake_revisions[] = {
    "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL,
};

const char *mcp_agree_revision(const char *wanted)
{
    return text_is_one_of(wanted, handshake_revisions) ? wanted : handshake_revisions[0];
}

json_t *mcp_revisions(void)
{
    json_t *revisions = json_pack("[s]", SELF_CONTAINED_REVISION);
    for (const char *const *revision = handshake_revisions; *revision != NULL; revision++) {
        json_array_append_new(revisions, json_string(*revision));
    }
    return revisions;
}

json_t *mcp_server_info(void)
{
    return json_pack("{s:s, s:s, s:s}", "name", "warren", "title", "Warren", "version",
                     WARREN_VERSION);
}

/* Takes the reference to `value`. */
static void answer(struct rpc_message *message, int status, const char *key, json_t *value)
{
    json_t *id = message->id == NULL ? json_null() : message->id;
    request_reply(message->request, status,
                  json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", id, key, value));
}

void mcp_reply(struct rpc_message *message, json_t *result)
{
    if (message->is_self_contained) {
        json_object_set_new(result, "resultType", json_string("complete"));
        json_object_set_new(result, "_meta",
                            json_pack("{s:o}", META_PREFIX "serverInfo", mcp_server_info()));
    }
    answer(message, 200, "result", result);
}

/* In the handshake's era, a 404 would tell the client that its session has ended. */
static int status_of(const struct rpc_message *message, enum rpc_code code)
{
    switch (code) {
    case RPC_NO_METHOD:
        return message->is_self_contained ? 404 : 200;
    case RPC_INVALID_PARAMS:
    case RPC_CANCELED:
        return 200;
    default:
        return 400;
    }
}

void mcp_refuse(struct rpc_message *message, enum rpc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    answer(message, status_of(message, code), "error",
           json_pack("{s:i, s:o}", "code", code, "message", json_of_text(text)));
}

static void refuse_revision(struct rpc_message *message, const char *revision)
{
    answer(message, status_of(message, RPC_UNSUPPORTED_REVISION), "error",
           json_pack("{s:i, s:s, s:{s:o, s:o}}", "code", RPC_UNSUPPORTED_REVISION, "message",
                     "this revision of the protocol is not supported", "data", "supported",
                     mcp_revisions(), "requested", json_of_text(revision)));
}

/* A proxy may have judged the request by these headers, so they must tell the truth. */
static const char *find_false_header(const struct rpc_message *message, const char *revision)
{
    const struct http_header truths[] = {
        {"mcp-protocol-version", revision},
        {"mcp-method", message->method},
        {"mcp-name", json_string_value(json_object_get(message->params, "name"))},
    };
    for (size_t i = 0; i < COUNT_OF(truths); i++) {
        const char *value = request_header(message->request, truths[i].name);
        if (value != NULL && truths[i].value != NULL && !text_equal(value, truths[i].value)) {
            return truths[i].name;
        }
    }
    return NULL;
}

static bool check_revision(struct rpc_message *message)
{
    const json_t *meta = json_object_get(message->params, "_meta");
    const char *own = json_string_value(json_object_get(meta, META_PREFIX "protocolVersion"));
    const char *named =
        own != NULL ? own : request_header(message->request, "mcp-protocol-version");
    const char *false_header = find_false_header(message, own);
    message->is_self_contained = text_equal(named, SELF_CONTAINED_REVISION);
    if (false_header != NULL) {
        mcp_refuse(message, RPC_HEADER_MISMATCH, "the header %s differs from the body",
                   false_header);
        return false;
    }
    if (named != NULL && !message->is_self_contained &&
        !text_is_one_of(named, handshake_revisions) && !text_equal(message->method, "initialize")) {
        refuse_revision(message, named);
        return false;
    }
    return true;
}

struct rpc_message *mcp_read_message(struct request *request)
{
    struct rpc_message *message = REQUEST_NEW(request, struct rpc_message);
    message->request = request;
    struct error err;
    if (!body_parse(request, buffer_bytes(&request->body), &err)) {
        mcp_refuse(message, RPC_PARSE_ERROR, "%s", err.message);
        return NULL;
    }
    json_t *id = json_object_get(request->json, "id");
    message->id = json_is_string(id) || json_is_integer(id) ? id : NULL;
    message->method = json_string_value(json_object_get(request->json, "method"));
    message->params = json_object_get(request->json, "params");
    bool is_well_formed =
        text_equal(json_string_value(json_object_get(request->json, "jsonrpc")), "2.0") &&
        message->method != NULL && message->id == id &&
        (message->params == NULL || json_is_null(message->params) ||
         json_is_object(message->params));
    if (!is_well_formed) {
        mcp_refuse(message, RPC_INVALID_REQUEST,
                   "a message needs `jsonrpc: \"2.0\"` and a `method`; its `id` is a string or an "
                   "integer, and its `params` an object");
        return NULL;
    }
    return check_revision(message) ? message : NULL;
}
