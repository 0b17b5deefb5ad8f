#include "attachment.h"

#include "common/core/text.h"
#include "common/http/websocket.h"
#include "native/frames.h"
#include "seat.h"
#include "web/json.h"

enum {
    CLIENT_FRAME_MAX = 2 * MIB,
    CLIENT_FRAME_VALUES_MAX = 1024,
    /* A client that sends without reading its answers is not heard past this. */
    BACKLOG_MAX = MIB,
    CLOSE_NORMAL = 1000,
    CLOSE_REFUSED = 1008,
};

void attachment_hold(struct attachment *attachment)
{
    attachment->holds++;
}

bool attachment_release(struct attachment *attachment)
{
    attachment->holds--;
    if (!attachment->has_ended) {
        return true;
    }
    if (attachment->holds == 0) {
        session_free(attachment->session);
        free(attachment);
    }
    return false;
}

/* Lets go of all but the connection. */
static void wind_down(struct attachment *attachment)
{
    attachment->has_ended = true;
    if (attachment->kind != NULL) {
        attachment->kind->close(attachment);
    }
    seat_leave(TAKE(attachment->seat));
}

static void hang_up(struct attachment *attachment, uint16_t close_code)
{
    wind_down(attachment);
    request_finish(attachment->request);
    if (attachment->socket != NULL) {
        websocket_close(attachment->socket, close_code);
    }
    attachment_release(attachment);
}

void attachment_end(struct attachment *attachment, const char *reason)
{
    attachment_send(attachment, SSE_NO_ID, frame_closed(reason));
    hang_up(attachment, CLOSE_NORMAL);
}

void attachment_fail(struct attachment *attachment, const char *code, const struct error *err)
{
    if (!attachment->response_started) {
        wind_down(attachment);
        request_fail(attachment->request, err);
        attachment_release(attachment);
        return;
    }
    attachment_send(attachment, SSE_NO_ID, frame_error(code, err, attachment->request->sandbox_id));
    attachment_send(attachment, SSE_NO_ID, frame_closed("error"));
    hang_up(attachment, CLOSE_REFUSED);
}

static void update_flow(struct attachment *attachment)
{
    if (attachment->socket == NULL) {
        return;
    }
    if (attachment->input_paused || attachment->backlog > BACKLOG_MAX) {
        websocket_pause(attachment->socket);
    } else {
        websocket_resume(attachment->socket);
    }
}

void attachment_pause_input(struct attachment *attachment, bool paused)
{
    attachment->input_paused = paused;
    update_flow(attachment);
}

static bool send_message(struct attachment *attachment, struct bytes message, bool is_binary)
{
    if (websocket_send(attachment->socket, message, is_binary)) {
        return true;
    }
    attachment->backlog += message.size;
    update_flow(attachment);
    return false;
}

bool attachment_send_binary(struct attachment *attachment, struct bytes bytes)
{
    return send_message(attachment, bytes, true);
}

bool attachment_send_output(struct attachment *attachment, const struct output_piece *piece)
{
    return attachment->socket == NULL ? frame_send_output(attachment->request, piece)
                                      : send_message(attachment, frame_output(piece), false);
}

bool attachment_send(struct attachment *attachment, uint64_t event_id, json_t *frame)
{
    if (attachment->socket == NULL) {
        return sse_send_json(attachment->request, frame_type(frame), event_id, frame);
    }
    if (event_id != SSE_NO_ID) {
        json_object_set_new(frame, "event_id", json_of_number(event_id));
    }
    AUTO_BUFFER text = {0};
    json_write(frame, &text);
    return send_message(attachment, buffer_bytes(&text), false);
}

void attachment_begin(struct attachment *attachment)
{
    if (!attachment->response_started) {
        sse_start(attachment->request, 200);
        attachment->response_started = true;
    }
    attachment->has_begun = true;
    attachment_send(attachment, SSE_NO_ID,
                    json_pack("{s:s, s:s, s:i, s:o}", "type", "attached", "session_id",
                              attachment->session->record->id, "route_generation", 1,
                              "current_node_id", json_of_text(attachment->guest.node)));
    attachment_pause_input(attachment, false);
}

uint64_t attachment_frame_seq(const json_t *frame)
{
    json_int_t seq = json_integer_value(json_object_get(frame, "seq"));
    return seq < 0 ? 0 : (uint64_t)seq;
}

void attachment_accept(struct attachment *attachment, const char *type, uint64_t seq)
{
    attachment_send(attachment, SSE_NO_ID,
                    json_pack("{s:s, s:o}", "type", type, "seq", json_of_number(seq)));
}

void attachment_reject(struct attachment *attachment, const char *code, uint64_t seq,
                       const struct error *err)
{
    json_t *frame = frame_error(code, err, attachment->request->sandbox_id);
    json_object_set_new(frame, "seq", json_of_number(seq));
    attachment_send(attachment, SSE_NO_ID, frame);
}

static void fail_frame(struct attachment *attachment, const char *code, const char *why)
{
    struct error err;
    error_set(&err, ERR_INVALID, "%s", why);
    attachment_fail(attachment, code, &err);
}

static void on_frame(struct attachment *attachment, const char *type, const json_t *frame)
{
    const struct session_kind *kind = attachment->kind;
    uint64_t seq = attachment_frame_seq(frame);
    struct error err;
    if (text_equal(type, "close")) {
        attachment_end(attachment, "client_closed");
    } else if (text_equal(type, "heartbeat")) {
        attachment_accept(attachment, "control_accepted", seq);
    } else if (text_equal(type, "attach")) {
        error_set(&err, ERR_INVALID, "this socket is already attached");
        attachment_reject(attachment, "already_attached", seq, &err);
    } else if (kind->on_frame == NULL || !kind->on_frame(attachment, type, frame)) {
        error_set(&err, ERR_INVALID, "a %s session takes no '%.64s' frame", kind->name, type);
        attachment_reject(attachment, "input_not_supported", seq, &err);
    }
}

static void on_message(void *context, struct bytes bytes, bool is_binary)
{
    struct attachment *attachment = context;
    if (is_binary && attachment->has_begun && attachment->kind->on_binary != NULL) {
        attachment->kind->on_binary(attachment, bytes);
        return;
    }
    if (is_binary) {
        fail_frame(attachment, "binary_client_frames_not_supported", "frames must be JSON text");
        return;
    }
    if (json_count_values(bytes) > CLIENT_FRAME_VALUES_MAX) {
        fail_frame(attachment, "attach_frame_invalid", "the frame has too many JSON values");
        return;
    }
    json_auto_t *frame = json_loadb((const char *)bytes.data, bytes.size, 0, NULL);
    if (frame_type(frame) == NULL) {
        fail_frame(attachment, "attach_frame_invalid", "a frame must be a JSON object with a type");
    } else if (attachment->has_begun) {
        on_frame(attachment, frame_type(frame), frame);
    } else {
        attachment->on_first_frame(attachment, frame);
    }
}

static void on_drain(void *context)
{
    struct attachment *attachment = context;
    attachment->backlog = 0;
    update_flow(attachment);
    if (attachment->has_begun && attachment->kind->on_drain != NULL) {
        attachment->kind->on_drain(attachment);
    }
}

static void on_gone(void *context)
{
    struct attachment *attachment = context;
    attachment->was_dropped = true;
    if (attachment->socket != NULL) {
        hang_up(attachment, CLOSE_NORMAL);
        return;
    }
    wind_down(attachment);
    request_abort(attachment->request);
    attachment_release(attachment);
}

static struct attachment *attachment_new(struct request *request)
{
    struct error err;
    uint64_t last_event_id = SSE_NO_ID;
    if (!sse_last_event_id(request, &last_event_id, &err)) {
        request_fail(request, &err);
        return NULL;
    }
    struct attachment *attachment = NEW(struct attachment);
    attachment->request = request;
    attachment->last_event_id = last_event_id;
    attachment->holds = 1; /* until it ends */
    return attachment;
}

struct attachment *attachment_over_sse(struct request *request)
{
    static const struct http_handler handler = {.on_drain = on_drain, .on_gone = on_gone};
    struct attachment *attachment = attachment_new(request);
    if (attachment != NULL) {
        http_set_handler(request->exchange, &handler, attachment);
    }
    return attachment;
}

struct attachment *attachment_over_websocket(struct request *request)
{
    static const struct websocket_handler handler = {
        .on_message = on_message,
        .on_drain = on_drain,
        .on_gone = on_gone,
    };
    struct attachment *attachment = attachment_new(request);
    if (attachment == NULL) {
        return NULL;
    }
    AUTO_FREE char *subprotocol = token_subprotocol(request);
    const struct websocket_options options = {
        .subprotocol = subprotocol,
        .max_message_size = CLIENT_FRAME_MAX,
        .handler = &handler,
        .context = attachment,
    };
    struct error err;
    attachment->socket = websocket_accept(request->exchange, &options, &err);
    if (attachment->socket == NULL) {
        attachment_fail(attachment, NULL, &err);
        return NULL;
    }
    request->exchange = NULL;
    attachment->response_started = true;
    return attachment;
}
