#include "errors.h"

#include "common/core/text.h"
#include "native.h"
#include "web/json.h"

static void add_detail(json_t *details, const char *key, const char *value)
{
    json_array_append_new(details,
                          json_pack("{s:s, s:o}", "key", key, "value", json_of_text(value)));
}

char *native_wake_hint(const char *sandbox_id, const char *state)
{
    uint64_t parsed = sandbox_state_parse(state);
    if (sandbox_id == NULL || parsed == STATE_DELETING || parsed == STATE_DELETED ||
        parsed == STATE_FAILED) {
        return NULL;
    }
    bool is_stopped = parsed == STATE_STOPPED || parsed == STATE_STOPPING;
    return text_format("POST /v1/sandboxes/%s:%s", sandbox_id, is_stopped ? "start" : "wake");
}

static json_t *details_of(const struct error *err, const char *sandbox_id)
{
    json_t *details = json_array();
    if (err->code == ERR_NOT_RUNNING) {
        add_detail(details, "reason", "sandbox_not_running");
        add_detail(details, "state", err->detail);
        AUTO_FREE char *hint = native_wake_hint(sandbox_id, err->detail);
        if (hint != NULL) {
            add_detail(details, "wake", hint);
        }
    } else if (err->code == ERR_NO_PATH) {
        add_detail(details, "resource", "path");
    } else if (err->code == ERR_NO_PROGRAM) {
        add_detail(details, "resource", "program");
    } else if (!text_is_empty(err->detail)) {
        bool names_field = err->code == ERR_INVALID || err->code == ERR_UNSUPPORTED;
        add_detail(details, names_field ? "field" : "reason", err->detail);
    }
    return details;
}

json_t *native_error_json(const struct error *err, const char *sandbox_id)
{
    const struct error_kind *kind = error_kind_of(err->code);
    json_t *error = json_pack("{s:s, s:o, s:b}", "code", kind->api_code, "message",
                              json_of_text(err->message), "retryable", kind->retryable);
    json_auto_t *details = details_of(err, sandbox_id);
    if (json_array_size(details) > 0) {
        json_object_set(error, "details", details);
    }
    return error;
}

static json_t *flat_envelope(const struct error *err, const char *sandbox_id,
                             const char *request_id)
{
    json_t *error = native_error_json(err, sandbox_id);
    json_object_set_new(error, "request_id", json_string(request_id));
    if (json_object_get(error, "details") == NULL) {
        json_object_set_new(error, "details", json_array());
    }
    return error;
}

static void send_envelope(struct request *request, const struct error *err, json_t *envelope)
{
    const struct error_kind *kind = error_kind_of(err->code);
    if (kind->retryable) {
        http_add_header(request->exchange, "retry-after", err->code == ERR_NOT_READY ? "2" : "1");
    }
    if (err->code == ERR_UNAUTHORIZED) {
        http_add_header(request->exchange, "www-authenticate", "Bearer");
    }
    request_reply(request, kind->http_status, envelope);
}

void native_send_flat_error(struct request *request, const struct error *err)
{
    send_envelope(request, err, flat_envelope(err, request->sandbox_id, request->id));
}

void native_send_nested_error(struct request *request, const struct error *err)
{
    json_t *error = native_error_json(err, request->sandbox_id);
    if (err->code == ERR_NOT_READY) {
        json_object_set_new(error, "code", json_string("not_ready"));
    }
    send_envelope(request, err, json_pack("{s:o}", "error", error));
}

void native_describe_refusal(const struct error *err, struct buffer *json)
{
    struct id request_id = id_new("req_");
    json_write(flat_envelope(err, NULL, request_id.text), json);
}
