/* SendInput, CloseStdin and StreamInput. Each answers once the process's pipe has taken it all. */
#include "envelope.h"
#include "rpc.h"
#include "rpc_stream.h"
#include "web/body.h"
#include "web/claims.h"
#include "web/fields.h"

struct input {
    struct request *request;
    struct rpc_stream *response; /* NULL for a unary call */
    struct stream *stream;       /* NULL until the process is named */
    struct buffer unread;        /* the start of a message of StreamInput's */
    size_t claimed;              /* the most that `unread` has held */
    size_t acks_due;
    bool is_complete; /* nothing more will be sent */
};

static void release(void *context)
{
    AUTO_FREE struct input *input = context;
    /* With an error, what a process that does not read has left waiting is dropped. */
    struct error over;
    error_set(&over, ERR_CANCELED, "the call is over");
    stream_close(input->stream, &over);
    buffer_free(&input->unread);
}

static void reply_if_done(struct input *input)
{
    if (!input->is_complete || input->acks_due > 0) {
        return;
    }
    if (input->response == NULL) {
        rpc_reply_nothing(input->request, NULL);
    } else {
        rpc_stream_send(input->response, json_object());
        rpc_stream_end(input->response, NULL);
    }
}

/* ---- The guest's side ---- */

static void on_guest_part(void *context, const struct part *part)
{
    struct input *input = context;
    if (part->kind == PART_ACK && input->acks_due > 0) {
        input->acks_due--;
        reply_if_done(input);
    }
}

static void on_guest_drain(void *context)
{
    struct input *input = context;
    http_resume(input->request->exchange);
}

static void on_guest_end(void *context, const struct error *err)
{
    struct input *input = context;
    if (err != NULL) {
        request_fail(input->request, err);
    } else {
        request_refuse(input->request, ERR_CONFLICT, "the process takes no more input");
    }
}

static bool open_process(struct input *input, const json_t *message, struct error *err)
{
    static const struct stream_handler handler = {on_guest_part, on_guest_drain, on_guest_end};
    struct process_selector process;
    if (!rpc_read_selector(message, &process, err)) {
        return false;
    }
    input->stream = guest_open(input->request->guest, METHOD_INPUT, &process);
    stream_set_handler(input->stream, &handler, input);
    return true;
}

static void send_empty(struct input *input, enum part_kind kind)
{
    input->acks_due++;
    stream_send(input->stream, kind, NO_BYTES);
}

static bool send_input(struct input *input, const json_t *message, struct error *err)
{
    AUTO_BUFFER bytes = {0};
    if (!field_require(message, "input", err) ||
        !field_base64(message, "input.stdin", &bytes, err) ||
        !field_base64(message, "input.pty", &bytes, err)) {
        return false;
    }
    if (bytes.size == 0) {
        send_empty(input, PART_DATA); /* the answer still tells whether the process takes input */
    } else {
        input->acks_due += (bytes.size + STREAM_CHUNK - 1) / STREAM_CHUNK;
        stream_send_data(input->stream, buffer_bytes(&bytes));
    }
    return true;
}

/* ---- StreamInput's body ---- */

static bool take_message(struct input *input, struct bytes text, struct error *err)
{
    json_auto_t *message = body_parse_object(text, err);
    if (message == NULL) {
        return false;
    }
    const json_t *start = field_get(message, "start");
    const json_t *data = field_get(message, "data");
    if ((start != NULL && input->stream != NULL) || (data != NULL && input->stream == NULL)) {
        return error_set(err, ERR_INVALID, "the stream must have one start, before any data");
    }
    if (start == NULL) {
        return data == NULL || send_input(input, data, err);
    }
    if (!open_process(input, start, err)) {
        return false;
    }
    send_empty(input, PART_DATA);
    return true;
}

static bool hold_unread(struct input *input, struct bytes bytes, struct error *err)
{
    buffer_append(&input->unread, bytes);
    if (input->unread.size <= input->claimed) {
        return true;
    }
    size_t growth = input->unread.size - input->claimed;
    input->claimed += growth;
    return request_claim_memory(input->request, growth, err);
}

static void on_body(void *context, struct bytes bytes)
{
    struct input *input = context;
    struct error err;
    if (!hold_unread(input, bytes, &err)) {
        request_fail(input->request, &err);
        return;
    }
    struct bytes rest = buffer_bytes(&input->unread);
    struct bytes message = NO_BYTES;
    enum envelope_result result = ENVELOPE_NEED_MORE;
    do {
        result = envelope_read(&rest, &message, &err);
    } while (result == ENVELOPE_READ && take_message(input, message, &err));
    if (result != ENVELOPE_NEED_MORE) {
        request_fail(input->request, &err);
        return;
    }
    buffer_consume(&input->unread, input->unread.size - rest.size);
    if (input->stream != NULL && !stream_is_writable(input->stream)) {
        http_pause(input->request->exchange);
    }
}

static void on_body_end(void *context)
{
    struct input *input = context;
    if (input->unread.size > 0) {
        request_refuse(input->request, ERR_INVALID, "the body ends in the middle of a message");
        return;
    }
    input->is_complete = true;
    reply_if_done(input);
}

/* ---- The methods ---- */

static void on_gone(void *context)
{
    struct input *input = context;
    request_abort(input->request);
}

static struct input *input_new(struct request *request, bool streams)
{
    static const struct http_handler waiting = {.on_gone = on_gone};
    static const struct http_handler sending = {on_body, on_body_end, .on_gone = on_gone};
    struct input *input = NEW(struct input);
    input->request = request;
    input->is_complete = !streams;
    request_defer(request, release, input);
    http_set_handler(request->exchange, streams ? &sending : &waiting, input);
    return input;
}

static void serve_send(struct request *request)
{
    struct input *input = input_new(request, false);
    struct error err;
    if (!open_process(input, request->json, &err) || !send_input(input, request->json, &err)) {
        request_fail(request, &err);
    }
}

static void serve_close(struct request *request)
{
    struct input *input = input_new(request, false);
    struct error err;
    if (open_process(input, request->json, &err)) {
        send_empty(input, PART_EOF);
    } else {
        request_fail(request, &err);
    }
}

static void serve_stream(struct request *request)
{
    struct input *input = input_new(request, true);
    input->response = REQUEST_NEW(request, struct rpc_stream);
    struct error err;
    if (!rpc_stream_open(input->response, request, NULL, &err)) {
        request_fail(request, &err);
        return;
    }
    rpc_stream_keep_deadline(input->response);
    http_resume(request->exchange);
}

const struct rpc_method process_input_methods[] = {
    {PROCESS_SERVICE "SendInput", serve_send, RPC_UNARY},
    {PROCESS_SERVICE "CloseStdin", serve_close, RPC_UNARY},
    {PROCESS_SERVICE "StreamInput", serve_stream, RPC_CLIENT_STREAM},
    {0},
};
