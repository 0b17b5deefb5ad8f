/* Calls in HTTP/2, through nghttp2, which checks each response's framing and queues the calls that
 * are over the server's limit. A stream's window is given back only as its call is consumed. */
#include <inttypes.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "http2_framer.h"
#include "upstream_driver.h"

enum {
    STATUS_MAX = 599,
    /* nghttp2 keeps a cancelled call's head for as long as the server would have no room for it. */
    CANCELLED_MAX = 32,
    OWN_FIELDS_MAX = 7, /* those that `start` adds to a request's headers */
};

struct stream {
    TAILQ_ENTRY(stream) link;
    struct http2_upstream *http;
    int32_t id;
    struct http_call *call; /* NULL once it is cancelled */
    struct buffer unsent;
    bool request_ended;
    size_t fields_size; /* of the headers and trailers so far */
    bool head_too_large;
    bool was_reset_by_us;
};

struct http2_upstream {
    struct http_upstream *upstream;
    struct connection *connection;
    nghttp2_session *framer;
    TAILQ_HEAD(, stream) streams;
    size_t cancelled_count; /* of those streams */
    bool has_served;
    uint32_t complaint; /* the error with which our end gave the connection up, if it did */
};

/* NULL if the stream is gone, or its call is. */
static struct stream *wanted_stream(nghttp2_session *framer, int32_t id)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(framer, id);
    return stream != NULL && stream->call != NULL ? stream : NULL;
}

static int on_header(nghttp2_session *framer, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *session)
{
    struct stream *stream = wanted_stream(framer, frame->hd.stream_id);
    if (stream == NULL) {
        return 0;
    }
    struct http_call *call = stream->call;
    struct header_list *fields = call->has_head ? &call->trailers : &call->head.headers;
    stream->fields_size += name_size + value_size + HTTP2_HEADER_OVERHEAD;
    if (stream->fields_size > HTTP_HEAD_SIZE_MAX || fields->count == HTTP_HEADER_COUNT_MAX) {
        stream->head_too_large = true;
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (!http2_is_named(BYTES_OF(name, name_size), ":status")) {
        header_list_add(fields, BYTES_OF(name, name_size), BYTES_OF(value, value_size));
        return 0;
    }
    uint64_t status = 0;
    /* nghttp2 takes 020 for a final status, and would let a body follow it. */
    if (!text_to_number((const char *)value, STATUS_MAX, &status) ||
        status < HTTP_STATUS_CONTINUE) {
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    call->head.status = (int)status;
    return 0;
}

static void end_head(struct http_call *call)
{
    if (call->head.status < HTTP_STATUS_OK) {
        call->was_told_to_continue |= call->head.status == HTTP_STATUS_CONTINUE;
        http_head_free(&call->head);
        return;
    }
    const char *declared = header_list_get(&call->head.headers, "content-length");
    uint64_t length = 0;
    bool is_known = declared != NULL && text_to_number(declared, INT64_MAX, &length);
    call->head.content_length = is_known ? (int64_t)length : HTTP_STREAMED;
    call->has_head = true;
}

static int on_frame(nghttp2_session *framer, const nghttp2_frame *frame, void *session)
{
    struct stream *stream = wanted_stream(framer, frame->hd.stream_id);
    if (stream == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) {
        return 0;
    }
    if (!stream->call->has_head) {
        end_head(stream->call);
        stream->http->has_served = true;
    }
    stream->call->has_ended =
        stream->call->has_head && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (!stream->call->has_ended) {
        http2_widen_window(framer, stream->id, stream->http->connection);
    }
    call_changed(stream->call);
    return 0;
}

static int on_data(nghttp2_session *framer, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *session)
{
    struct stream *stream = wanted_stream(framer, id);
    if (stream != NULL) {
        buffer_append(&stream->call->body, BYTES_OF(data, size));
        call_changed(stream->call);
    }
    nghttp2_session_consume_connection(framer, size);
    return 0;
}

/* nghttp2 answers a server's mistakes by itself, and only what it sends tells us of them. */
static int on_frame_sent(nghttp2_session *framer, const nghttp2_frame *frame, void *session)
{
    struct http2_upstream *http = session;
    struct stream *stream = wanted_stream(framer, frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        http->complaint = frame->goaway.error_code;
    } else if (frame->hd.type == NGHTTP2_RST_STREAM && stream != NULL) {
        stream->was_reset_by_us = true;
    }
    return 0;
}

static void explain_stream_end(const struct stream *stream, uint32_t code, struct error *err)
{
    if (stream->head_too_large) {
        error_set(err, ERR_UPSTREAM, "the response's head is over %d bytes or %d headers",
                  HTTP_HEAD_SIZE_MAX, HTTP_HEADER_COUNT_MAX);
    } else if (stream->was_reset_by_us) {
        error_set(err, ERR_UPSTREAM, "the response is not valid HTTP/2");
    } else {
        error_set(err, ERR_UPSTREAM, "the HTTP/2 stream was reset with %s",
                  nghttp2_http2_strerror(code));
    }
}

static void explain_connection_end(const struct http2_upstream *http, struct error *err)
{
    if (http->complaint == NGHTTP2_COMPRESSION_ERROR) {
        /* nghttp2 does not tell the two apart, and has the same limit for one header. */
        error_set(err, ERR_UPSTREAM, "a response's header is over %d bytes, or badly compressed",
                  HTTP_HEAD_SIZE_MAX);
    } else if (http->complaint != NGHTTP2_NO_ERROR) {
        error_set(err, ERR_UPSTREAM, "what the server sent is not valid HTTP/2: %s",
                  nghttp2_http2_strerror(http->complaint));
    } else {
        error_set(err, ERR_UPSTREAM, "the HTTP/2 connection to the server ended too soon");
    }
}

static void remove_stream(struct stream *stream, const struct error *err)
{
    if (stream->call != NULL) {
        call_release(stream->call, err);
    } else {
        stream->http->cancelled_count--;
    }
    TAILQ_REMOVE(&stream->http->streams, stream, link);
    buffer_free(&stream->unsent);
    free(stream);
}

static int on_stream_closed(nghttp2_session *framer, int32_t id, uint32_t code, void *session)
{
    struct http2_upstream *http = session;
    struct stream *stream = nghttp2_session_get_stream_user_data(framer, id);
    if (stream == NULL) {
        return 0;
    }
    if (stream->call != NULL) {
        stream->call->was_refused = code == NGHTTP2_REFUSED_STREAM;
    }
    struct error err;
    explain_stream_end(stream, code, &err);
    nghttp2_session_set_stream_user_data(framer, id, NULL);
    remove_stream(stream, &err);
    if (TAILQ_EMPTY(&http->streams)) {
        upstream_set_idle(http->upstream, true);
    }
    return 0;
}

static ssize_t take_unsent(nghttp2_session *framer, int32_t id, uint8_t *destination,
                           size_t capacity, uint32_t *flags, nghttp2_data_source *source,
                           void *session)
{
    struct stream *stream = source->ptr;
    size_t size = http2_take_unsent(&stream->unsent, destination, capacity);
    if (stream->call != NULL && stream->call->is_full && stream->unsent.size <= OUTPUT_LOW_MARK) {
        stream->call->is_full = false;
        call_changed(stream->call);
    }
    if (stream->request_ended && stream->unsent.size == 0) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        return (ssize_t)size;
    }
    return size == 0 ? NGHTTP2_ERR_DEFERRED : (ssize_t)size;
}

static void resume_sending(struct stream *stream)
{
    nghttp2_session_resume_data(stream->http->framer, stream->id);
    connection_wake(stream->http->connection);
}

static void on_write(void *context, struct bytes bytes)
{
    struct stream *stream = context;
    buffer_append(&stream->unsent, bytes);
    size_t window = connection_stream_window(stream->http->connection);
    stream->call->is_full = stream->unsent.size > MIN(OUTPUT_HIGH_MARK, window);
    resume_sending(stream);
}

static void on_finish(void *context)
{
    struct stream *stream = context;
    stream->request_ended = true;
    resume_sending(stream);
}

static void on_consumed(void *context, size_t size)
{
    struct stream *stream = context;
    nghttp2_session_consume_stream(stream->http->framer, stream->id, size);
    connection_wake(stream->http->connection);
}

static void on_cancel(void *context)
{
    struct stream *stream = context;
    stream->call = NULL;
    stream->http->cancelled_count++;
    buffer_free(&stream->unsent);
    stream->request_ended = false; /* so that what was sent cannot pass for all of it */
    nghttp2_submit_rst_stream(stream->http->framer, NGHTTP2_FLAG_NONE, stream->id, NGHTTP2_CANCEL);
    connection_wake(stream->http->connection);
}

static bool can_call(const void *session)
{
    const struct http2_upstream *http = session;
    return http->cancelled_count < CANCELLED_MAX &&
           nghttp2_session_check_request_allowed(http->framer);
}

/* Returns the stream's id, or a negative error. */
static int32_t submit(struct stream *stream, const struct http_client_request *request)
{
    AUTO_FREE char *length = text_format("%" PRId64, request->content_length);
    AUTO_FREE nghttp2_nv *fields = NEW_ARRAY(nghttp2_nv, request->header_count + OWN_FIELDS_MAX);
    size_t count = 0;
    fields[count++] = http2_field(":method", request->method);
    fields[count++] =
        http2_field(":scheme", stream->http->connection->tls != NULL ? "https" : "http");
    fields[count++] = http2_field(":authority", request->host);
    fields[count++] = http2_field(":path", request->target);
    if (http_client_declares_length(request)) {
        fields[count++] = http2_field("content-length", length);
    }
    if (request->wants_trailers) {
        fields[count++] = http2_field("te", "trailers");
    }
    if (request->expects_continue) {
        fields[count++] = http2_field("expect", "100-continue");
    }
    for (size_t i = 0; i < request->header_count; i++) {
        if (http_client_sends(request, request->headers[i].name)) {
            /* Some are secret and others the client's own, and a shared table would let it test
             * guesses at the first kind by the size of what is sent. */
            fields[count] = http2_field(request->headers[i].name, request->headers[i].value);
            fields[count++].flags = NGHTTP2_NV_FLAG_NO_INDEX;
        }
    }
    nghttp2_data_provider body = {.source.ptr = stream, .read_callback = take_unsent};
    return nghttp2_submit_request(stream->http->framer, NULL, fields, count,
                                  request->content_length == 0 ? NULL : &body, stream);
}

static void start(void *session, struct http_call *call, const struct http_client_request *request)
{
    static const struct call_driver driver = {on_write, on_finish, on_consumed, on_cancel};
    struct http2_upstream *http = session;
    struct stream *stream = NEW(struct stream);
    stream->http = http;
    stream->call = call;
    TAILQ_INSERT_TAIL(&http->streams, stream, link);
    call->driver = &driver;
    call->stream = stream;
    call->may_be_stale = http->has_served;
    stream->id = submit(stream, request);
    if (stream->id < 0) {
        struct error err;
        error_set(&err, ERR_UPSTREAM, "cannot send the request: %s", nghttp2_strerror(stream->id));
        remove_stream(stream, &err);
    }
}

static bool receive(struct http2_upstream *http)
{
    if (http2_receive_frames(http->framer, http->connection)) {
        return true;
    }
    http->complaint = NGHTTP2_PROTOCOL_ERROR;
    return false;
}

static void advance(void *session)
{
    struct http2_upstream *http = session;
    if (!receive(http) || http->connection->input_ended ||
        !http2_send_frames(http->framer, http->connection)) {
        connection_close_now(http->connection);
    }
}

static void on_idle_too_long(void *session)
{
    struct http2_upstream *http = session;
    connection_close_now(http->connection);
}

/* Takes in what came just before the end. The replies go nowhere, but on_frame_sent sees them. */
static void hear_last_frames(struct http2_upstream *http)
{
    bool has_more = receive(http);
    while (has_more && http->complaint == NGHTTP2_NO_ERROR) {
        const uint8_t *reply = NULL;
        has_more = nghttp2_session_mem_send(http->framer, &reply) > 0;
    }
}

static void on_closed(void *session)
{
    struct http2_upstream *http = session;
    hear_last_frames(http);
    struct error err;
    explain_connection_end(http, &err);
    struct stream *stream;
    TAILQ_FOREACH_SAFE(stream, &http->streams, link, next) {
        remove_stream(stream, &err);
    }
    nghttp2_session_del(http->framer);
    free(http);
}

void upstream_speak_http2(struct http_upstream *upstream)
{
    static const struct protocol protocol = {advance, on_idle_too_long, on_closed};
    static const struct upstream_driver driver = {can_call, start};
    static const struct http2_callbacks callbacks = {
        .on_header = on_header,
        .on_data = on_data,
        .on_frame = on_frame,
        .on_frame_sent = on_frame_sent,
        .on_stream_closed = on_stream_closed,
    };
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_SIZE_MAX},
    };
    struct http2_upstream *http = NEW(struct http2_upstream);
    http->upstream = upstream;
    http->connection = upstream->connection;
    http->framer =
        http2_framer_new(http->connection, &callbacks, http, settings, COUNT_OF(settings));
    TAILQ_INIT(&http->streams);
    upstream->driver = &driver;
    upstream->connection->protocol = &protocol;
    upstream->connection->session = http;
}
