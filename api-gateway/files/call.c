#include "call.h"
#include "web/claims.h"

enum {
    /* About what an item adds to its encoded size once it is kept as JSON. */
    ITEM_OVERHEAD = 512,
};

struct file_session {
    struct request *request;
    const struct file_call *call;
    struct stream *stream;
    size_t parts_size;
    void *reply;
    step_fn on_drain; /* set if the caller keeps the exchange's handler */
};

static enum part_kind item_kind_of(enum method method)
{
    switch (method) {
    case METHOD_POLL_WATCHER:
        return PART_EVENT;
    case METHOD_LIST_CHANGES:
        return PART_CHANGE;
    default:
        return PART_ENTRY;
    }
}

static void finish(struct file_session *session, const struct error *err)
{
    struct request *request = session->request;
    const struct file_call *call = session->call;
    AUTO_FREE void *reply = session->reply;
    if (session->on_drain == NULL) {
        http_pause(request->exchange);
        http_set_handler(request->exchange, NULL, NULL);
    }
    stream_close(session->stream, err);
    free(session);
    if (err == NULL) {
        call->on_reply(request, reply);
    } else if (call->on_failure != NULL) {
        call->on_failure(request, err);
    } else {
        request_fail(request, err);
    }
}

static void on_part(void *context, const struct part *part)
{
    struct file_session *session = context;
    const struct file_call *call = session->call;
    struct error err;
    session->parts_size += part->bytes.size + 1;
    if (session->parts_size > FILE_CALL_PARTS_MAX) {
        error_set(&err, ERR_TOO_LARGE, "the answer is larger than %d bytes", FILE_CALL_PARTS_MAX);
        finish(session, &err);
    } else if (part->kind == PART_REPLY && session->reply == NULL) {
        session->reply = message_decode(method_kind_of(call->method)->reply(), part->bytes, &err);
        if (session->reply == NULL) {
            finish(session, &err);
        }
    } else if (part->kind == item_kind_of(call->method) && call->on_item != NULL) {
        if (request_claim_memory(session->request, part->bytes.size + ITEM_OVERHEAD, &err)) {
            call->on_item(session->request, part->message);
        } else {
            finish(session, &err);
        }
    }
}

static void on_end(void *context, const struct error *err)
{
    struct file_session *session = context;
    struct error missing;
    if (err == NULL && session->reply == NULL &&
        method_kind_of(session->call->method)->reply() != nothing_type()) {
        error_set(&missing, ERR_PROTOCOL, "the guest ended a call without its reply");
        err = &missing;
    }
    finish(session, err);
}

static void on_gone(void *context)
{
    struct error err;
    error_set(&err, ERR_DISCONNECTED, "the client has gone");
    finish(context, &err);
}

static void on_guest_drain(void *context)
{
    struct file_session *session = context;
    if (session->on_drain != NULL) {
        session->on_drain(session->request);
    } else {
        http_resume(session->request->exchange);
    }
}

struct file_session *file_upload_begin(struct request *request, const struct file_call *call,
                                       const void *message, step_fn on_drain)
{
    static const struct stream_handler handler = {on_part, on_guest_drain, on_end};
    struct file_session *session = NEW(struct file_session);
    session->request = request;
    session->call = call;
    session->on_drain = on_drain;
    session->stream = guest_open(request->guest, call->method, message);
    stream_set_handler(session->stream, &handler, session);
    return session;
}

bool file_upload_write(struct file_session *session, struct bytes bytes)
{
    return stream_send_data(session->stream, bytes);
}

void file_upload_end(struct file_session *session)
{
    stream_send(session->stream, PART_EOF, NO_BYTES);
}

void file_upload_cancel(struct file_session *session)
{
    if (session != NULL) {
        struct error err;
        error_set(&err, ERR_CANCELED, "the upload was given up");
        stream_close(session->stream, &err);
        free(session->reply);
        free(session);
    }
}

static struct file_session *begin(struct request *request, const struct file_call *call,
                                  const void *message, const struct http_handler *client)
{
    struct file_session *session = file_upload_begin(request, call, message, NULL);
    http_set_handler(request->exchange, client, session);
    return session;
}

static const struct http_handler waiting_client = {.on_gone = on_gone};

void file_call(struct request *request, const struct file_call *call, const void *message)
{
    begin(request, call, message, &waiting_client);
}

void file_call_with_bytes(struct request *request, const struct file_call *call,
                          const void *message, struct bytes content)
{
    struct file_session *session = begin(request, call, message, &waiting_client);
    file_upload_write(session, content);
    file_upload_end(session);
}

static void on_body(void *context, struct bytes bytes)
{
    struct file_session *session = context;
    if (!file_upload_write(session, bytes)) {
        http_pause(session->request->exchange);
    }
}

static void on_body_end(void *context)
{
    file_upload_end(context);
}

void file_call_with_body(struct request *request, const struct file_call *call, const void *message)
{
    static const struct http_handler sending_client = {on_body, on_body_end, .on_gone = on_gone};
    begin(request, call, message, &sending_client);
    http_resume(request->exchange);
}
