/* Runs a cell, and answers with all that it gave, or with its events as they come. */
#include <inttypes.h>

#include "ask.h"
#include "cluster/rules.h"
#include "common/core/text.h"
#include "interpreter.h"
#include "native/capture.h"
#include "native/errors.h"
#include "native/native.h"
#include "web/claims.h"
#include "web/fields.h"
#include "web/json.h"
#include "web/sse.h"
#include "web/steps.h"

enum {
    CELL_BODY_MAX = 8 * MIB,
    RESULTS_SIZE_MAX = 32 * MIB,
};

struct cell {
    json_t *order;
    uint64_t timeout_ms;
    struct stream *stream;
    bool is_streaming;
    uint64_t execution_count;
    struct capture output;
    /* As JSON text, which takes a fraction of the memory of its values. */
    struct buffer results;
    uint64_t results_dropped;
    json_t *error;
};

static void release(void *context)
{
    AUTO_FREE struct cell *cell = context;
    capture_free(&cell->output);
    buffer_free(&cell->results);
    json_decref(cell->error);
}

static json_t *view_cell_error(const json_t *event)
{
    json_t *view = json_object();
    static const char *const fields[] = {"name", "value", "traceback"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_object_set_new(view, fields[i],
                            json_of_text(json_string_value(json_object_get(event, fields[i]))));
    }
    return view;
}

static bool keep_result(struct request *request, json_t *event, size_t size, struct error *err)
{
    struct cell *cell = request->state;
    if (cell->results.size + size > RESULTS_SIZE_MAX) {
        cell->results_dropped++;
        return true;
    }
    if (!request_claim_memory(request, size, err)) {
        return false;
    }
    json_object_del(event, "type");
    buffer_append_text(&cell->results, cell->results.size > 0 ? "," : "");
    json_write(json_incref(event), &cell->results);
    return true;
}

static bool take_event(struct request *request, json_t *event, size_t size, struct error *err)
{
    static const char *const streamed[] = {"stdout", "stderr", "result", "error", NULL};
    struct cell *cell = request->state;
    const char *type = json_string_value(json_object_get(event, "type"));
    const json_t *text = json_object_get(event, "text");
    if (text_equal(type, "number_of_executions")) {
        cell->execution_count = (uint64_t)json_integer_value(field_get(event, "execution_count"));
    } else if (text_equal(type, "error")) {
        json_decref(cell->error);
        cell->error = view_cell_error(event);
    }
    if (cell->is_streaming) {
        if (text_is_one_of(type, streamed) &&
            !sse_send_json(request, type, SSE_NO_ID, json_incref(event))) {
            stream_pause(cell->stream);
        }
    } else if (text_equal(type, "stdout") || text_equal(type, "stderr")) {
        capture_add(&cell->output, text_equal(type, "stderr"),
                    BYTES_OF(json_string_value(text), json_string_length(text)));
    } else if (text_equal(type, "result")) {
        return keep_result(request, event, size, err);
    }
    return true;
}

static void reply_whole(struct request *request, json_t *outcome)
{
    struct cell *cell = request->state;
    capture_view_text(&cell->output, outcome);
    json_object_set_new(outcome, "results_dropped", json_of_number(cell->results_dropped));
    AUTO_BUFFER text = {0};
    json_write(outcome, &text);
    text.size--; /* its closing brace */
    buffer_append_text(&text, ",\"results\":[");
    buffer_append(&text, buffer_bytes(&cell->results));
    buffer_append_text(&text, "]}");
    request_reply_bytes(request, 200, "application/json", buffer_bytes(&text));
}

static void finish(struct request *request, const char *status)
{
    const struct cell *cell = request->state;
    json_t *outcome = json_pack("{s:s, s:o, s:O?}", "status", status, "execution_count",
                                json_of_number(cell->execution_count), "error", cell->error);
    if (cell->is_streaming) {
        json_object_set_new(outcome, "type", json_string("end"));
        sse_send_json(request, "end", SSE_NO_ID, outcome);
        request_finish(request);
    } else {
        reply_whole(request, outcome);
    }
}

static void on_end(struct request *request)
{
    const struct cell *cell = request->state;
    finish(request, cell->error == NULL ? "succeeded" : "failed");
}

static void on_timeout(void *context)
{
    struct request *request = context;
    struct cell *cell = request->state;
    json_decref(cell->error);
    cell->error =
        json_pack("{s:s, s:o, s:s}", "name", "Timeout", "value",
                  json_sprintf("the cell was interrupted after %" PRIu64 " ms", cell->timeout_ms),
                  "traceback", "");
    finish(request, "timed_out");
}

static void on_failure(struct request *request, const struct error *err)
{
    const struct cell *cell = request->state;
    if (!cell->is_streaming) {
        request_fail(request, err);
        return;
    }
    json_t *failure = native_error_json(err, request->sandbox_id);
    json_object_set_new(failure, "type", json_string("failure"));
    sse_send_json(request, "failure", SSE_NO_ID, failure);
    request_finish(request);
}

static void on_accepted(struct request *request)
{
    struct cell *cell = request->state;
    cell->is_streaming = sse_is_wanted(request);
    if (cell->is_streaming) {
        sse_start(request, 200);
    }
}

static void on_client_drain(void *context)
{
    const struct request *request = context;
    const struct cell *cell = request->state;
    stream_resume(cell->stream);
}

static void on_client_gone(void *request)
{
    request_abort(request);
}

static void run(struct request *request)
{
    static const struct interpreter_reader reader = {on_accepted, take_event, on_end, on_failure};
    static const struct http_handler client = {.on_drain = on_client_drain,
                                               .on_gone = on_client_gone};
    struct cell *cell = request->state;
    cell->stream = interpreter_ask(request, "POST", "/execute", json_incref(cell->order), &reader);
    http_set_handler(request->exchange, &client, request);
    if (cell->timeout_ms > 0) {
        timer_start(request_timer(request, on_timeout, request), cell->timeout_ms);
    }
}

static bool read_cell(struct request *request, struct cell *cell, struct error *err)
{
    const json_t *body = request->json;
    const char *code = NULL;
    const char *language = NULL;
    const char *context_id = NULL;
    struct variable_list env = {0};
    if (!field_require(body, "code", err) || !field_text(body, "code", &code, err) ||
        !field_text(body, "language", &language, err) ||
        !field_text(body, "context_id", &context_id, err) ||
        !field_variables(request, body, "env", &env, err) || !rules_check_env(&env, err) ||
        !field_duration(body, "timeout", &cell->timeout_ms, err)) {
        return false;
    }
    cell->order = request_keep_json(
        request, json_pack("{s:s, s:s*, s:s*, s:o}", "code", code, "language", language,
                           "context_id", context_id, "env_vars", json_of_variables(&env)));
    return true;
}

static void handle_run(struct request *request)
{
    struct cell *cell = NEW(struct cell);
    request_defer(request, release, cell);
    request->state = cell;
    request->use = USE_COMMAND;
    cell->output = capture_new(request);
    struct error err;
    if (read_cell(request, cell, &err)) {
        with_guest(request, run);
    } else {
        request_fail(request, &err);
    }
}

const struct route interpreter_cell_routes[] = {
    {"POST", SANDBOX_PATH "/code", .handle = handle_run, .body_limit = CELL_BODY_MAX},
    {0},
};
