#include "http2_stream.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    /* With this much unsent on a proxy's connection, each stream gets one write at a time. */
    CROWDED_QUEUE_SIZE = 2 * MIB,
};

static void add_host(struct header_list *headers, struct bytes host)
{
    /* It may come as both :authority and Host. If those differ, the request is refused later. */
    const char *earlier = header_list_get(headers, "host");
    if (earlier == NULL || !http2_is_named(host, earlier)) {
        header_list_add(headers, bytes_of_text("host"), host);
    }
}

/* nghttp2 has checked the characters, and that no pseudo-header is repeated. */
void http2_stream_add_header(struct http2_stream *stream, struct bytes name, struct bytes value)
{
    struct http_head *head = &stream->head;
    stream->head_size += name.size + value.size + HTTP2_HEADER_OVERHEAD;
    if (stream->head_size > HTTP_HEAD_SIZE_MAX || head->headers.count == HTTP_HEADER_COUNT_MAX) {
        stream->head_too_large = true;
    } else if (http2_is_named(name, ":method")) {
        head->method = text_of_bytes(value);
    } else if (http2_is_named(name, ":path")) {
        head->target = text_of_bytes(value);
    } else if (http2_is_named(name, ":authority") || http2_is_named(name, "host")) {
        add_host(&head->headers, value);
    } else if (http2_is_named(name, "cookie")) {
        /* HTTP/2 splits this header, and everyone else expects it whole. */
        buffer_append_text(&stream->cookies, stream->cookies.size > 0 ? "; " : "");
        buffer_append(&stream->cookies, value);
    } else if (!http2_is_named(name, ":scheme")) {
        header_list_add(&head->headers, name, value);
    }
}

void http2_stream_add_body(struct http2_stream *stream, struct bytes bytes)
{
    buffer_append(&stream->received, bytes);
}

void http2_stream_reset(struct http2_stream *stream, uint32_t code)
{
    exchange_lose(TAKE(stream->exchange));
    stream->phase = HTTP2_RESET;
    nghttp2_submit_rst_stream(stream->framer, NGHTTP2_FLAG_NONE, stream->id, code);
    connection_wake(stream->connection);
}

static void on_wake(void *context)
{
    struct http2_stream *stream = context;
    /* A stream has the protocol's 64 KiB until its owner asks for the body. */
    if (!stream->exchange->paused && !stream->request_ended) {
        http2_widen_window(stream->framer, stream->id, stream->connection);
    }
    connection_wake(stream->connection);
}

static void on_send_continue(void *context)
{
    struct http2_stream *stream = context;
    nghttp2_nv status = http2_field(":status", "100");
    nghttp2_submit_headers(stream->framer, NGHTTP2_FLAG_NONE, stream->id, NULL, &status, 1, NULL);
}

static bool has_room(const struct http2_stream *stream, size_t mark)
{
    const struct connection *connection = stream->connection;
    bool is_crowded = connection->set->options.is_proxy && connection->queued >= CROWDED_QUEUE_SIZE;
    return stream->unsent.size <= (is_crowded ? 0 : mark);
}

static void submit_trailers(struct http2_stream *stream)
{
    const struct header_list *trailers = &stream->trailers;
    AUTO_FREE nghttp2_nv *fields = NEW_ARRAY(nghttp2_nv, trailers->count);
    for (size_t i = 0; i < trailers->count; i++) {
        fields[i] = http2_field(trailers->items[i].name, trailers->items[i].value);
    }
    nghttp2_submit_trailer(stream->framer, stream->id, fields, trailers->count);
}

static ssize_t take_unsent(nghttp2_session *framer, int32_t id, uint8_t *destination,
                           size_t capacity, uint32_t *flags, nghttp2_data_source *source,
                           void *session)
{
    struct http2_stream *stream = source->ptr;
    size_t size = http2_take_unsent(&stream->unsent, destination, capacity);
    stream->connection->queued -= size;
    if (size > 0 && stream->exchange != NULL && stream->exchange->awaits_drain &&
        has_room(stream, OUTPUT_LOW_MARK)) {
        connection_wake(stream->connection);
    }
    if (stream->unsent.size == 0 && stream->phase == HTTP2_FINISHED) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (stream->trailers.count > 0) {
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
            submit_trailers(stream);
        }
    } else if (size == 0) {
        return NGHTTP2_ERR_DEFERRED;
    }
    return (ssize_t)size;
}

/* gRPC reads a status from a head only if the head ends the stream. */
static void submit_head(struct http2_stream *stream, bool ends_stream)
{
    const struct http_response_head *response = &stream->exchange->response;
    AUTO_FREE char *status = text_format("%d", response->status);
    AUTO_FREE char *length = text_format("%" PRId64, response->content_length);
    AUTO_FREE nghttp2_nv *fields = NEW_ARRAY(nghttp2_nv, response->headers.count + 2);
    size_t count = 0;
    fields[count++] = http2_field(":status", status);
    if (response->content_length != HTTP_STREAMED) {
        fields[count++] = http2_field("content-length", length);
    }
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct http_header *header = &response->headers.items[i];
        if (!header_is_hop_by_hop(header->name)) {
            fields[count++] = http2_field(header->name, header->value);
        }
    }
    nghttp2_data_provider body = {.source.ptr = stream, .read_callback = take_unsent};
    nghttp2_submit_response(stream->framer, stream->id, fields, count, ends_stream ? NULL : &body);
    stream->head_is_unsent = false;
}

static void on_start(void *context)
{
    struct http2_stream *stream = context;
    stream->head_is_unsent = true;
    stream->answered = true;
    connection_wake(stream->connection);
}

static bool on_write(void *context, struct bytes bytes)
{
    struct http2_stream *stream = context;
    buffer_append(&stream->unsent, bytes);
    stream->connection->queued += bytes.size;
    nghttp2_session_resume_data(stream->framer, stream->id);
    connection_wake(stream->connection);
    return has_room(stream,
                    MIN(OUTPUT_HIGH_MARK - 1, connection_stream_window(stream->connection)));
}

static void on_finish(void *context)
{
    struct http2_stream *stream = context;
    stream->trailers = stream->exchange->response.trailers;
    stream->exchange->response.trailers = (struct header_list){0};
    if (stream->head_is_unsent) {
        submit_head(stream, stream->unsent.size == 0 && stream->trailers.count == 0);
    }
    stream->exchange = NULL;
    stream->phase = HTTP2_FINISHED;
    nghttp2_session_resume_data(stream->framer, stream->id);
    connection_wake(stream->connection);
}

static void on_abort(void *context)
{
    struct http2_stream *stream = context;
    stream->exchange = NULL;
    stream->answered = true;
    http2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
}

static const struct exchange_driver DRIVER = {
    .wake = on_wake,
    .start = on_start,
    .send_continue = on_send_continue,
    .write = on_write,
    .finish = on_finish,
    .abort = on_abort,
};

static void complete_head(struct http2_stream *stream)
{
    struct http_head *head = &stream->head;
    if (stream->cookies.size > 0) {
        header_list_add(&head->headers, bytes_of_text("cookie"), buffer_bytes(&stream->cookies));
    }
    const char *declared = header_list_get(&head->headers, "content-length");
    uint64_t length = 0;
    if (declared != NULL && text_to_number(declared, INT64_MAX, &length)) {
        head->content_length = (int64_t)length;
    } else {
        head->content_length =
            stream->request_ended ? (int64_t)stream->received.size : HTTP_STREAMED;
    }
}

static void begin_exchange(struct http2_stream *stream)
{
    complete_head(stream);
    stream->phase = HTTP2_SERVING;
    stream->exchange = exchange_new(stream->connection, &stream->head, &DRIVER, stream);
    stream->exchange->request.is_http2 = true;
    if (stream->head_too_large) {
        struct error err;
        error_set(&err, ERR_TOO_LARGE, "the head is over %d bytes or %d headers",
                  HTTP_HEAD_SIZE_MAX, HTTP_HEADER_COUNT_MAX);
        exchange_refuse(stream->exchange, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, &err);
    } else {
        exchange_dispatch(stream->exchange, stream->connection);
    }
}

/* Takes what was received, and lets the client send as much again. */
static struct bytes take_received(struct http2_stream *stream)
{
    struct bytes bytes = buffer_bytes(&stream->received);
    buffer_consume(&stream->received, bytes.size);
    nghttp2_session_consume_stream(stream->framer, stream->id, bytes.size);
    return bytes;
}

/* Returns whether anything moved. */
static bool serve(struct http2_stream *stream)
{
    bool progressed = has_room(stream, OUTPUT_LOW_MARK) && exchange_drain(stream->exchange);
    if (exchange_wants_body(stream->exchange) && stream->received.size > 0) {
        exchange_give_body(stream->exchange, take_received(stream));
        progressed = true;
    }
    if (exchange_wants_body(stream->exchange) && stream->request_ended) {
        exchange_end_body(stream->exchange);
    }
    return progressed;
}

/* A reset would stop the body sooner, but some clients then never read the answer. */
static void discard(struct http2_stream *stream)
{
    stream->discarded += take_received(stream).size;
    if (stream->discarded > DISCARD_SIZE_MAX && stream->unsent.size == 0) {
        http2_stream_reset(stream, NGHTTP2_NO_ERROR);
    }
}

static enum exchange_wait present_wait(const struct http2_stream *stream)
{
    switch (stream->phase) {
    case HTTP2_READING_HEAD:
        return WAIT_HEAD;
    case HTTP2_SERVING:
        return exchange_present_wait(stream->exchange);
    case HTTP2_FINISHED:
        return stream->unsent.size == 0 && !stream->request_ended ? WAIT_DISCARD : WAIT_IDLE;
    default:
        return WAIT_OWNER;
    }
}

void http2_stream_advance(struct http2_stream *stream)
{
    if (stream->phase == HTTP2_HEAD_READ) {
        begin_exchange(stream);
    }
    bool progressed = stream->phase == HTTP2_SERVING && serve(stream);
    if (stream->phase == HTTP2_SERVING && stream->head_is_unsent) {
        submit_head(stream, false);
    }
    if (stream->phase == HTTP2_FINISHED) {
        discard(stream);
    }
    enum exchange_wait wait = present_wait(stream);
    if (wait == stream->wait && !progressed) {
        return;
    }
    stream->wait = wait;
    if (wait == WAIT_OWNER) {
        timer_stop(stream->deadline);
    } else {
        timer_start(stream->deadline, exchange_timeout_ms(wait, stream->connection));
    }
}

static void on_deadline(void *context)
{
    struct http2_stream *stream = context;
    if (stream->wait != present_wait(stream)) {
        connection_wake(stream->connection); /* which sets the deadline that now applies */
    } else if (stream->wait == WAIT_HEAD) {
        connection_close_now(stream->connection); /* no other frame can come in a head's midst */
    } else if (stream->wait == WAIT_BODY) {
        struct error err;
        error_set(&err, ERR_INVALID, "the request's body did not arrive in time");
        exchange_lose(stream->exchange);
        stream->exchange = exchange_new(stream->connection, &stream->head, &DRIVER, stream);
        exchange_refuse(stream->exchange, HTTP_STATUS_REQUEST_TIMEOUT, &err);
    } else {
        http2_stream_reset(stream,
                           stream->wait == WAIT_DISCARD ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
    }
}

struct http2_stream *http2_stream_new(struct connection *connection, nghttp2_session *framer,
                                      int32_t id)
{
    struct http2_stream *stream = NEW(struct http2_stream);
    stream->connection = connection;
    stream->framer = framer;
    stream->id = id;
    stream->deadline = timer_new(on_deadline, stream);
    return stream;
}

void http2_stream_free(struct http2_stream *stream)
{
    exchange_lose(stream->exchange);
    timer_free(stream->deadline);
    http_head_free(&stream->head);
    buffer_free(&stream->cookies);
    buffer_free(&stream->received);
    stream->connection->queued -= stream->unsent.size;
    buffer_free(&stream->unsent);
    header_list_free(&stream->trailers);
    free(stream);
}
