#include "rpc.h"

#include <string.h>
#include <strings.h>

#include "admission.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "e2b.h"
#include "envelope.h"
#include "files/rules.h"
#include "rpc_stream.h"
#include "web/body.h"
#include "web/fields.h"

static const struct rpc_method *const tables[] = {
    process_methods,    process_output_methods, process_input_methods,
    filesystem_methods, watch_methods,
};

static const struct rpc_method *find_method(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct rpc_method *method = tables[i]; method->path != NULL; method++) {
            if (text_equal(method->path, path)) {
                return method;
            }
        }
    }
    return NULL;
}

static bool has_media_type(const struct http_request *http, const char *type)
{
    const char *value = http_header(http, "content-type");
    return value != NULL && strcspn(value, "; ") == strlen(type) &&
           strncasecmp(value, type, strlen(type)) == 0;
}

bool rpc_is_call(const struct http_request *http)
{
    return text_after(http->path, PROCESS_SERVICE) != NULL ||
           text_after(http->path, FILESYSTEM_SERVICE) != NULL;
}

bool rpc_is_stream(const struct http_request *http)
{
    return has_media_type(http, RPC_STREAM_TYPE);
}

/* ---- From a request to its method ---- */

static bool open_only_envelope(struct bytes body, struct bytes *message, struct error *err)
{
    enum envelope_result result = envelope_read(&body, message, err);
    return result != ENVELOPE_FAILED &&
           ((result == ENVELOPE_READ && body.size == 0) ||
            error_set(err, ERR_INVALID, "the body must be one whole message in an envelope"));
}

static void serve_message(struct request *request)
{
    const struct rpc_method *method = find_method(request->http->path);
    struct bytes message = buffer_bytes(&request->body);
    struct error err;
    if ((method->kind == RPC_UNARY || open_only_envelope(message, &message, &err)) &&
        body_parse(request, message, &err)) {
        method->serve(request);
    } else {
        request_fail(request, &err);
    }
}

static void read_message(struct request *request)
{
    const struct rpc_method *method = find_method(request->http->path);
    if (method->kind == RPC_CLIENT_STREAM) {
        method->serve(request);
    } else {
        body_read_bytes(request, serve_message);
    }
}

static void handle_call(struct request *request)
{
    const struct rpc_method *method = find_method(request->http->path);
    if (method == NULL) {
        request_refuse(request, ERR_UNSUPPORTED, "there is no method %s", request->http->path);
        return;
    }
    const char *type = method->kind == RPC_UNARY ? "application/json" : RPC_STREAM_TYPE;
    const char *encoding = request_header(request, "content-encoding");
    if (!has_media_type(request->http, type) ||
        (encoding != NULL && !text_equal(encoding, "identity"))) {
        request_refuse(request, ERR_BAD_MEDIA_TYPE, "this method takes only uncompressed %s", type);
        return;
    }
    request->use = text_equal(method->path, PROCESS_SERVICE "Start") ? USE_COMMAND : USE_ACCESS;
    with_envd_access(request, read_message);
}

/* The body is left unread until the token has been checked. */
const struct route envd_rpc_routes[] = {
    {"POST", PROCESS_SERVICE "SendInput", handle_call, ACCESS_OPEN, BODY_STREAMED, RPC_MESSAGE_MAX},
    {"POST", PROCESS_SERVICE "{method}", handle_call, ACCESS_OPEN, .body = BODY_STREAMED},
    {"POST", FILESYSTEM_SERVICE "{method}", handle_call, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};

/* ---- What methods share ---- */

bool rpc_read_user(struct request *request, const char **user, struct error *err)
{
    const char *encoded = text_after(request_header(request, "authorization"), "Basic ");
    if (encoded == NULL) {
        return true;
    }
    AUTO_BUFFER decoded = {0};
    if (!base64_decode(bytes_of_text(encoded), &decoded) ||
        strlen(buffer_text(&decoded)) != decoded.size) {
        return error_set(err, ERR_NO_USER, "Authorization must be Basic and base64 of \"USER:\"");
    }
    const char *credentials = buffer_text(&decoded);
    *user = request_keep(request, text_of_bytes(BYTES_OF(credentials, strcspn(credentials, ":"))));
    return true;
}

bool rpc_read_place(struct request *request, const char *field, struct file_place *place,
                    struct error *err)
{
    *place = (struct file_place){.path = "", .user = ""};
    return field_text(request->json, field, &place->path, err) &&
           rpc_read_user(request, &place->user, err) && file_check_place(place, field, err);
}

bool rpc_read_selector(const json_t *message, struct process_selector *selector, struct error *err)
{
    *selector = (struct process_selector){.tag = ""};
    if (!field_number(message, "process.pid", 0, UINT32_MAX, &selector->pid, err) ||
        !field_text(message, "process.tag", &selector->tag, err)) {
        return false;
    }
    if (field_get(message, "process.pid") == NULL && text_is_empty(selector->tag)) {
        return error_invalid(err, "process", "process must have a pid or a tag");
    }
    bool can_exist = selector->pid != 0 || !text_is_empty(selector->tag);
    return (can_exist && strlen(selector->tag) <= LABEL_MAX) ||
           error_set(err, ERR_NO_PROCESS, "there is no such process");
}

void rpc_reply_nothing(struct request *request, const void *reply)
{
    request_reply(request, 200, json_object());
}
