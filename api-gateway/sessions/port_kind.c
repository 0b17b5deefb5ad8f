/* Port sessions. One for `tcp` is attached: each WebSocket is one connection to the port, with its
 * bytes in binary frames. One for `http` is used through port_proxy.c. */
#include "attachment.h"
#include "common/core/text.h"
#include "native/native.h"
#include "sessions.h"
#include "web/fields.h"

struct tunnel {
    struct stream *stream;
    bool half_close; /* the client wants an `eof` frame, and to go on sending after it */
};

static void on_guest_bytes(struct attachment *attachment, struct bytes bytes)
{
    struct tunnel *tunnel = attachment->state;
    if (!attachment_send_binary(attachment, bytes)) {
        stream_pause(tunnel->stream);
    }
}

static void on_guest_part(void *context, const struct part *part)
{
    struct attachment *attachment = context;
    const struct tunnel *tunnel = attachment->state;
    if (!attachment->has_begun) {
        if (part->kind == PART_ACK) {
            attachment_begin(attachment);
        }
    } else if (part->kind == PART_DATA) {
        on_guest_bytes(attachment, part->bytes);
    } else if (part->kind == PART_EOF && !tunnel->half_close) {
        attachment_end(attachment, "backend_closed");
    } else if (part->kind == PART_EOF) {
        if (!attachment_send(attachment, SSE_NO_ID, json_pack("{s:s}", "type", "eof"))) {
            stream_pause(tunnel->stream);
        }
    }
}

static void on_guest_drain(void *context)
{
    attachment_pause_input(context, false);
}

static void on_guest_end(void *context, const struct error *err)
{
    if (err != NULL) {
        attachment_fail(context, NULL, err);
    } else {
        attachment_end(context, "backend_closed");
    }
}

static void open_tunnel(struct attachment *attachment)
{
    static const struct stream_handler handler = {on_guest_part, on_guest_drain, on_guest_end};
    const struct session_record *record = attachment->session->record;
    struct tunnel *tunnel = NEW(struct tunnel);
    attachment->state = tunnel;
    if (!text_equal(record->protocol, "tcp")) {
        struct error err;
        error_set(&err, ERR_INVALID, "an http port session is used through /proxy");
        attachment_fail(attachment, "unsupported_session_kind", &err);
        return;
    }
    tunnel->half_close = text_equal(request_query(attachment->request, "half_close"), "true");
    tunnel->stream =
        guest_open(&attachment->guest, METHOD_CONNECT, &(struct connect_request){record->port});
    stream_set_handler(tunnel->stream, &handler, attachment);
}

/* Without an error, so that what the client sent last still arrives. */
static void close_tunnel(struct attachment *attachment)
{
    AUTO_FREE struct tunnel *tunnel = attachment->state;
    stream_close(tunnel->stream, NULL);
}

static bool on_frame(struct attachment *attachment, const char *type, const json_t *frame)
{
    const struct tunnel *tunnel = attachment->state;
    if (!text_equal(type, "close_stdin")) {
        return false;
    }
    if (!stream_send(tunnel->stream, PART_EOF, NO_BYTES)) {
        attachment_pause_input(attachment, true);
    }
    attachment_accept(attachment, "control_accepted", attachment_frame_seq(frame));
    return true;
}

static void on_binary(struct attachment *attachment, struct bytes bytes)
{
    const struct tunnel *tunnel = attachment->state;
    if (!stream_send_data(tunnel->stream, bytes)) {
        attachment_pause_input(attachment, true);
    }
}

static void on_client_drain(struct attachment *attachment)
{
    const struct tunnel *tunnel = attachment->state;
    stream_resume(tunnel->stream);
}

const struct session_kind port_session_kind = {
    .name = "port",
    .id_prefix = "port_",
    .allows_many_clients = true,
    .is_proxied = true,
    .open = open_tunnel,
    .close = close_tunnel,
    .on_frame = on_frame,
    .on_binary = on_binary,
    .on_drain = on_client_drain,
};

static bool read_target(const json_t *body, struct session_record *record, struct error *err)
{
    record->protocol = "http";
    return field_require(body, "port", err) &&
           field_number(body, "port", 1, UINT16_MAX, &record->port, err) &&
           field_text(body, "protocol", &record->protocol, err) &&
           (text_equal(record->protocol, "http") || text_equal(record->protocol, "tcp") ||
            error_invalid(err, "protocol", "protocol must be http or tcp"));
}

static void handle_create(struct request *request)
{
    struct session_draft *draft = REQUEST_NEW(request, struct session_draft);
    draft->kind = &port_session_kind;
    struct error err;
    if (read_target(request->json, &draft->record, &err)) {
        with_new_session(request, draft, send_new_session);
    } else {
        request_fail(request, &err);
    }
}

static void refuse_protocol_session(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED,
                   "protocol sessions are not supported: use a port session for that port");
}

const struct route port_session_routes[] = {
    {"POST", SANDBOX_PATH "/port-sessions", .handle = handle_create},
    {"POST", SANDBOX_PATH "/protocol-sessions", .handle = refuse_protocol_session},
    {0},
};
