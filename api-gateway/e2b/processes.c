/* The process service's unary methods, but for input. */
#include "processes.h"

#include <signal.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "envd_views.h"
#include "files/call.h"
#include "rpc.h"
#include "web/fields.h"
#include "web/steps.h"

bool envd_read_terminal(const json_t *message, struct terminal_size *size, struct error *err)
{
    if (field_get(message, "pty") == NULL) {
        return true;
    }
    *size = (struct terminal_size){TERMINAL_COLUMNS_DEFAULT, TERMINAL_ROWS_DEFAULT};
    return field_number(message, "pty.size.cols", 1, TERMINAL_SIZE_MAX, &size->columns, err) &&
           field_number(message, "pty.size.rows", 1, TERMINAL_SIZE_MAX, &size->rows, err);
}

static void on_done(void *context, const void *reply, const struct error *err)
{
    if (err != NULL) {
        request_fail(context, err);
    } else {
        rpc_reply_nothing(context, reply);
    }
}

static void serve_update(struct request *request)
{
    struct resize_request resize = {0};
    struct error err;
    if (rpc_read_selector(request->json, &resize.process, &err) &&
        field_require(request->json, "pty", &err) &&
        envd_read_terminal(request->json, &resize.size, &err)) {
        guest_call(request->guest, METHOD_RESIZE, &resize, on_done, request);
    } else {
        request_fail(request, &err);
    }
}

/* An enum comes by name or by number, and envd's numbers are the signals' own. */
static bool read_signal(const json_t *message, uint64_t *signal, struct error *err)
{
    const json_t *value = field_get(message, "signal");
    const char *name = json_string_value(value);
    if (text_equal(name, "SIGNAL_SIGKILL") || json_integer_value(value) == SIGKILL) {
        *signal = SIGKILL;
    } else if (text_equal(name, "SIGNAL_SIGTERM") || json_integer_value(value) == SIGTERM) {
        *signal = SIGTERM;
    } else {
        return error_invalid(err, "signal", "signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
    }
    return true;
}

static void serve_signal(struct request *request)
{
    struct signal_request order = {0};
    struct error err;
    if (rpc_read_selector(request->json, &order.process, &err) &&
        read_signal(request->json, &order.signal, &err)) {
        guest_call(request->guest, METHOD_SIGNAL, &order, on_done, request);
    } else {
        request_fail(request, &err);
    }
}

/* ---- List ---- */

struct listing {
    struct request *request;
    json_t *processes;
    size_t size;
};

static void on_process(void *context, const struct part *part)
{
    struct listing *listing = context;
    listing->size += part->bytes.size;
    if (listing->size > FILE_CALL_PARTS_MAX ||
        json_array_size(listing->processes) > PROCESSES_PER_SANDBOX_MAX) {
        request_refuse(listing->request, ERR_TOO_LARGE, "the list of processes is too large");
    } else if (part->kind == PART_PROCESS) {
        json_array_append_new(listing->processes, envd_view_process(part->message));
    }
}

static void on_list_end(void *context, const struct error *err)
{
    const struct listing *listing = context;
    if (err != NULL) {
        request_fail(listing->request, err);
    } else {
        request_reply(listing->request, 200, json_pack("{s:O}", "processes", listing->processes));
    }
}

static void on_gone(void *request)
{
    request_abort(request);
}

static void serve_list(struct request *request)
{
    static const struct stream_handler guest = {.on_part = on_process, .on_end = on_list_end};
    static const struct http_handler client = {.on_gone = on_gone};
    struct listing *listing = REQUEST_NEW(request, struct listing);
    listing->request = request;
    listing->processes = request_keep_json(request, json_array());
    struct stream *stream = request_open_stream(request, METHOD_LIST_PROCESSES, NULL);
    stream_set_handler(stream, &guest, listing);
    http_set_handler(request->exchange, &client, request);
}

const struct rpc_method process_methods[] = {
    {PROCESS_SERVICE "List", serve_list, RPC_UNARY},
    {PROCESS_SERVICE "Update", serve_update, RPC_UNARY},
    {PROCESS_SERVICE "SendSignal", serve_signal, RPC_UNARY},
    {0},
};
