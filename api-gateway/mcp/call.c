#include "call.h"

#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/http/inner.h"
#include "network/document.h"
#include "ports/names.h"
#include "web/fields.h"
#include "web/json.h"

enum {
    FIRST_STATUS_PAST_SUCCESS = 300,
    /* A guest chooses a cell's results, and a value of three bytes takes some 200 to hold. */
    ANSWER_VALUES_MAX = 500000,
};

/* Those that wait for the API. */
static TAILQ_HEAD(, tool_call) waiting = TAILQ_HEAD_INITIALIZER(waiting);

static void release(void *context)
{
    AUTO_FREE struct tool_call *call = context;
    if (call->inner != NULL) {
        TAILQ_REMOVE(&waiting, call, link);
        http_inner_cancel(call->inner);
    }
    buffer_free(&call->answer_bytes);
    buffer_free(&call->text);
    json_decref(call->answer);
    json_decref(call->images);
}

struct tool_call *call_new(struct rpc_message *message, const struct scope *scope,
                           const json_t *arguments)
{
    struct tool_call *call = NEW(struct tool_call);
    call->message = message;
    call->request = message->request;
    call->scope = scope;
    call->arguments = arguments;
    call->images = json_array();
    request_defer(call->request, release, call);
    return call;
}

const char *answer_text(const json_t *object, const char *path)
{
    const char *text = json_string_value(field_get(object, path));
    return text == NULL ? "" : text;
}

uint64_t answer_number(const json_t *object, const char *path)
{
    return (uint64_t)json_integer_value(field_get(object, path));
}

void call_add_image(struct tool_call *call, const char *media_type, json_t *base64)
{
    json_array_append_new(call->images, json_pack("{s:s, s:s, s:o}", "type", "image", "mimeType",
                                                  media_type, "data", base64));
}

void call_finish(struct tool_call *call)
{
    AUTO_BUFFER text = {0};
    utf8_repair(buffer_bytes(&call->text), &text);
    json_t *content = json_pack("[{s:s, s:o}]", "type", "text", "text",
                                json_stringn(buffer_text(&text), text.size));
    json_array_extend(content, call->images);
    mcp_reply(call->message,
              json_pack("{s:o, s:b}", "content", content, "isError", call->is_error));
}

static void fail_saying(struct tool_call *call, const char *message)
{
    buffer_append_text(&call->text, message);
    call->is_error = true;
    call_finish(call);
}

void call_fail(struct tool_call *call, const struct error *err)
{
    fail_saying(call, err->message);
}

static bool keep_answer(struct tool_call *call, struct bytes body, struct error *err)
{
    buffer_free(&call->answer_bytes);
    buffer_append(&call->answer_bytes, body);
    json_decref(TAKE(call->answer));
    if (body.size == 0 || body.data[0] != '{') {
        return true;
    }
    if (json_count_values(body) > ANSWER_VALUES_MAX) {
        return error_set(err, ERR_TOO_LARGE,
                         "It ran, but its results have more than %d values: show fewer.",
                         ANSWER_VALUES_MAX);
    }
    call->answer = json_loadb((const char *)body.data, body.size, JSON_ALLOW_NUL, NULL);
    return true;
}

static void on_answer(void *context, int status, struct bytes body, const struct error *err)
{
    struct tool_call *call = context;
    struct error too_large;
    call->inner = NULL;
    TAILQ_REMOVE(&waiting, call, link);
    if (err != NULL || !keep_answer(call, body, &too_large)) {
        call_fail(call, err != NULL ? err : &too_large);
    } else if (status >= FIRST_STATUS_PAST_SUCCESS) {
        fail_saying(call, answer_text(call->answer, "message"));
    } else {
        call->next(call);
    }
}

static void on_client_gone(void *context)
{
    const struct tool_call *call = context;
    request_abort(call->request);
}

void call_api(struct tool_call *call, const char *method, const char *path, json_t *body,
              tool_fn next)
{
    static const struct http_handler client_handler = {.on_gone = on_client_gone};
    struct request *request = call->request;
    const struct http_header headers[] = {
        {"authorization", request_header(request, "authorization")},
        {"x-request-id", request->id},
        {"content-type", "application/json"},
        {"prefer", "wait"},
        {"x-forwarded-proto", client_scheme(request->http)},
        {PROFILES_HEADER, call->scope->profiles},
    };
    AUTO_BUFFER text = {0};
    if (body != NULL) {
        json_write(body, &text);
    }
    AUTO_FREE char *target = text_after(path, "/v1/") != NULL
                                 ? text_copy(path)
                                 : text_format("/v1/sandboxes/%s%s", call->sandbox_id, path);
    const struct http_inner_request inner = {
        .method = method,
        .target = target,
        .headers = headers,
        .header_count = COUNT_OF(headers),
        .body = buffer_bytes(&text),
    };
    call->next = next;
    call->inner = http_inner_start(request->exchange, &inner, on_answer, call);
    TAILQ_INSERT_TAIL(&waiting, call, link);
    http_set_handler(request->exchange, &client_handler, call);
}

static void take_operation(struct tool_call *call)
{
    json_auto_t *accepted = TAKE(call->answer);
    call->answer = json_incref(field_get(accepted, "operation"));
    if (call->answer == NULL) {
        fail_saying(call, "This is taking long, and goes on. See list_sandboxes in a while.");
    } else if (!text_equal(answer_text(call->answer, "state"), "succeeded")) {
        fail_saying(call, answer_text(call->answer, "terminal_error.message"));
    } else {
        call->after_operation(call);
    }
}

void call_operate(struct tool_call *call, const char *method, const char *path, json_t *body,
                  tool_fn next)
{
    call->after_operation = next;
    call_api(call, method, path, body, take_operation);
}

static bool has_same_client(const struct request *one, const struct request *other)
{
    const char *session = request_header(one, "mcp-session-id");
    return session != NULL && text_equal(session, request_header(other, "mcp-session-id")) &&
           text_equal(one->key->id, other->key->id);
}

void call_cancel(const struct request *request, const json_t *id)
{
    struct tool_call *call = NULL;
    TAILQ_FOREACH(call, &waiting, link) {
        if (json_equal(call->message->id, id) && has_same_client(call->request, request)) {
            mcp_refuse(call->message, RPC_CANCELED, "the call was cancelled");
            return;
        }
    }
}
