#include "answer.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "server.h"

enum {
    HTTP_BAD_GATEWAY = 502,
    HTTP_GATEWAY_TIMEOUT = 504,
};

json_t *answer_parse(struct bytes json)
{
    json_t *value = json_loadb((const char *)json.data, json.size, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(value)) {
        json_decref(value);
        return NULL;
    }
    return value;
}

const char *answer_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text == NULL ? "" : text;
}

int64_t answer_number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool answer_is(const json_t *object, const char *key, const char *text)
{
    return text_equal(answer_text(object, key), text);
}

void answer_join(const json_t *object, const char *key, const char *separator, struct buffer *out)
{
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach(json_object_get(object, key), index, item) {
        buffer_printf(out, "%s%s", out->size > 0 ? separator : "",
                      json_is_string(item) ? json_string_value(item) : "");
    }
}

static const char *detail_of(const json_t *envelope, const char *key)
{
    size_t index = 0;
    const json_t *pair = NULL;
    json_array_foreach(json_object_get(envelope, "details"), index, pair) {
        if (answer_is(pair, "key", key)) {
            return answer_text(pair, "value");
        }
    }
    return "";
}

/* Several kinds share an API code. The first of them stands for the rest. */
static const struct error_kind *kind_named(const char *api_code, const json_t *retryable)
{
    static const enum error_code codes[] = {
#define ERROR(name, ...) ERR_##name,
#include "schemas/errors.def"
#undef ERROR
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        const struct error_kind *kind = error_kind_of(codes[i]);
        if (text_equal(kind->api_code, api_code) &&
            (retryable == NULL || kind->retryable == json_is_true(retryable))) {
            return kind;
        }
    }
    return error_kind_of(json_is_true(retryable) ? ERR_NOT_READY : ERR_PROTOCOL);
}

static enum error_code code_of(const json_t *envelope)
{
    if (text_equal(detail_of(envelope, "resource"), "program")) {
        return ERR_NO_PROGRAM;
    }
    if (text_equal(detail_of(envelope, "resource"), "path")) {
        return ERR_NO_PATH;
    }
    if (text_equal(detail_of(envelope, "reason"), "sandbox_not_running")) {
        return ERR_NOT_RUNNING;
    }
    const json_t *retryable = json_object_get(envelope, "retryable");
    /* A session's frames have codes of their own. */
    if (answer_is(envelope, "code", "route_resolution_failed") && !json_is_true(retryable)) {
        return ERR_NOT_FOUND;
    }
    if (answer_is(envelope, "code", "backend_stream_error") && !json_is_true(retryable)) {
        return ERR_INVALID;
    }
    return kind_named(answer_text(envelope, "code"), retryable)->code;
}

bool answer_failure(const json_t *envelope, struct error *err)
{
    enum error_code code = code_of(envelope);
    const char *state = detail_of(envelope, "state");
    const char *verb = text_after(strrchr(detail_of(envelope, "wake"), ':'), ":");
    if (code == ERR_NOT_RUNNING && verb != NULL) {
        error_set(err, code, "the sandbox is %s: %s it with `warren %s`", state, verb, verb);
    } else {
        error_set(err, code, "%s", answer_text(envelope, "message"));
    }
    if (code == ERR_UNAUTHORIZED) {
        error_wrap(err, "%s refused the key", server.url);
    }
    return error_detail(err, state);
}

bool answer_refusal(long status, struct bytes body, struct error *err)
{
    json_auto_t *answer = answer_parse(body);
    const json_t *nested = json_object_get(answer, "error");
    const json_t *envelope = json_is_object(nested) ? nested : answer;
    if (!text_is_empty(answer_text(envelope, "message"))) {
        return answer_failure(envelope, err);
    }
    /* A proxy in front of the server gives these while that restarts. */
    if (status >= HTTP_BAD_GATEWAY && status <= HTTP_GATEWAY_TIMEOUT) {
        return error_set(err, ERR_NOT_READY, "%s answered with status %ld", server.url, status);
    }
    return error_set(err, ERR_PROTOCOL, "%s answered with status %ld: is it a Warren server?",
                     server.url, status);
}

bool answer_operation_failure(const json_t *operation, struct error *err)
{
    const char *message = answer_text(json_object_get(operation, "terminal_error"), "message");
    if (text_is_empty(message)) {
        return error_set(err, ERR_CONFLICT, "the operation ended as %s",
                         answer_text(operation, "state"));
    }
    const struct error_kind *kind = kind_named(answer_text(operation, "terminal_error_code"), NULL);
    return error_set(err, kind->code, "%s", message);
}
