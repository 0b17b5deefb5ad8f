/* HTTP/2 on one connection, through nghttp2. Each turn feeds it the input, lets every stream talk
 * to its owner, and collects the output.
 *
 * The connection's window is given back as soon as data arrives, and a stream's only when its owner
 * takes the data. So a paused request holds up no other. */
#include "http2.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "http2_stream.h"

enum {
    STREAMS_MAX = 256,
    /* A request that is cancelled at once escapes the limit on streams, yet starts work. */
    CANCELLATIONS_MAX = 4 * STREAMS_MAX,
    CANCELLATION_PERIOD_MS = 10000,
    STREAM_OVERHEAD = 2 * KIB, /* ours and nghttp2's */
};

struct http2 {
    struct connection *connection;
    nghttp2_session *framer;
    TAILQ_HEAD(, http2_stream) streams;
    bool awaits_request; /* the deadline for that is set */
    unsigned cancellations;
    uint64_t period_start_ms;
};

static bool opens_request(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static int on_begin_headers(nghttp2_session *framer, const nghttp2_frame *frame, void *session)
{
    struct http2 *http = session;
    if (opens_request(frame)) {
        int32_t id = frame->hd.stream_id;
        struct http2_stream *stream = http2_stream_new(http->connection, framer, id);
        TAILQ_INSERT_TAIL(&http->streams, stream, link);
        nghttp2_session_set_stream_user_data(framer, id, stream);
        http->awaits_request = false;
        connection_set_deadline(http->connection, 0);
    }
    return 0;
}

static int on_header(nghttp2_session *framer, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *session)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(framer, frame->hd.stream_id);
    if (stream != NULL && opens_request(frame)) {
        http2_stream_add_header(stream, BYTES_OF(name, name_size), BYTES_OF(value, value_size));
    }
    return 0;
}

static int on_data(nghttp2_session *framer, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *session)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(framer, id);
    if (stream != NULL) {
        http2_stream_add_body(stream, BYTES_OF(data, size));
    }
    nghttp2_session_consume_connection(framer, size);
    return 0;
}

static int on_frame(nghttp2_session *framer, const nghttp2_frame *frame, void *session)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(framer, frame->hd.stream_id);
    if (stream == NULL || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) {
        return 0;
    }
    if (opens_request(frame)) {
        stream->phase = HTTP2_HEAD_READ;
    }
    if ((frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
        stream->request_ended = true;
    }
    return 0;
}

/* Such as a head that is too large to send. Without a reset, its client would wait for ever. */
static int on_frame_not_sent(nghttp2_session *framer, const nghttp2_frame *frame, int cause,
                             void *session)
{
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(framer, frame->hd.stream_id);
    if (stream != NULL && frame->hd.type == NGHTTP2_HEADERS && stream->phase != HTTP2_RESET) {
        http2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
    }
    return 0;
}

static void count_cancellation(struct http2 *http)
{
    uint64_t now_ms = clock_steady_ms();
    if (now_ms - http->period_start_ms > CANCELLATION_PERIOD_MS) {
        http->period_start_ms = now_ms;
        http->cancellations = 0;
    }
    if (++http->cancellations > CANCELLATIONS_MAX) {
        nghttp2_session_terminate_session(http->framer, NGHTTP2_ENHANCE_YOUR_CALM);
    }
}

static void remove_stream(struct http2 *http, struct http2_stream *stream)
{
    TAILQ_REMOVE(&http->streams, stream, link);
    http2_stream_free(stream);
}

static int on_stream_closed(nghttp2_session *framer, int32_t id, uint32_t code, void *session)
{
    struct http2 *http = session;
    struct http2_stream *stream = nghttp2_session_get_stream_user_data(framer, id);
    if (stream == NULL) {
        return 0;
    }
    if (!stream->answered) {
        count_cancellation(http);
    }
    nghttp2_session_set_stream_user_data(framer, id, NULL);
    remove_stream(http, stream);
    return 0;
}

/* nghttp2 is not called again, so it does not mind that its streams' data is gone. */
static void remove_all_streams(struct http2 *http)
{
    struct http2_stream *stream;
    TAILQ_FOREACH_SAFE(stream, &http->streams, link, next) {
        remove_stream(http, stream);
    }
}

static void end_session(struct http2 *http)
{
    remove_all_streams(http);
    http->connection->held = 0;
    connection_close(http->connection);
}

/* Only for when no stream is left: some clients take any frame after a GOAWAY for a fault. */
static void say_goodbye(void *session)
{
    struct http2 *http = session;
    nghttp2_session_terminate_session(http->framer, NGHTTP2_NO_ERROR);
    http2_send_frames(http->framer, http->connection);
    end_session(http);
}

static bool has_turned_client_away(const struct http2 *http)
{
    return http->connection->over_limit && TAILQ_EMPTY(&http->streams) &&
           nghttp2_session_get_last_proc_stream_id(http->framer) > 0;
}

static void note_idleness(struct http2 *http)
{
    struct connection *connection = http->connection;
    bool is_serving = false;
    connection->awaits_body = false;
    connection->held = 0;
    struct http2_stream *stream;
    TAILQ_FOREACH(stream, &http->streams, link) {
        is_serving |= stream->phase == HTTP2_SERVING;
        connection->awaits_body |= stream->wait == WAIT_BODY;
        if (stream->phase != HTTP2_SERVING) {
            connection->held += STREAM_OVERHEAD + stream->head_size + stream->received.capacity +
                                stream->unsent.capacity;
        }
    }
    connection_set_idle(connection, !is_serving);
    if (TAILQ_EMPTY(&http->streams) && !http->awaits_request) {
        http->awaits_request = true;
        connection_set_deadline(connection, exchange_timeout_ms(WAIT_IDLE, connection));
    }
}

static void advance(void *session)
{
    struct http2 *http = session;
    if (!http2_receive_frames(http->framer, http->connection) || http->connection->input_ended) {
        end_session(http);
        return;
    }
    struct http2_stream *stream;
    TAILQ_FOREACH(stream, &http->streams, link) {
        http2_stream_advance(stream);
    }
    if (!http2_send_frames(http->framer, http->connection)) {
        end_session(http);
    } else if (has_turned_client_away(http)) {
        say_goodbye(http);
    } else {
        note_idleness(http);
    }
}

static void on_closed(void *session)
{
    struct http2 *http = session;
    remove_all_streams(http);
    nghttp2_session_del(http->framer);
    free(http);
}

void http2_serve(struct connection *connection)
{
    static const struct protocol protocol = {
        .advance = advance,
        .on_deadline = say_goodbye,
        .on_closed = on_closed,
    };
    static const struct http2_callbacks callbacks = {
        .on_begin_headers = on_begin_headers,
        .on_header = on_header,
        .on_data = on_data,
        .on_frame = on_frame,
        .on_frame_not_sent = on_frame_not_sent,
        .on_stream_closed = on_stream_closed,
    };
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_HEAD_SIZE_MAX},
    };
    struct http2 *http = NEW(struct http2);
    http->connection = connection;
    http->framer = http2_framer_new(connection, &callbacks, http, settings, COUNT_OF(settings));
    TAILQ_INIT(&http->streams);
    connection->protocol = &protocol;
    connection->session = http;
}
