/* HTTP/1 on one connection, one exchange at a time. A pipelined request waits in the connection's
 * input until the one before it is answered.
 *
 *   AWAITING ──head──▶ SERVING ──finish──▶ DISCARDING ──the body's end──▶ AWAITING
 *                         └──upgrade──▶ TUNNELING
 *
 * A client that has closed looks like one that has only ended its side and still waits, as netcat
 * does. So it counts as gone only when its exchange then stands still for a moment, or is a stream
 * with no end in sight. */
#include "http1.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "exchange.h"
#include "reader.h"
#include "writer.h"

enum {
    /* With more of a body than this unwanted, a new connection is cheaper than the rest of it. */
    WORTH_DISCARDING_MAX = MIB,
};

enum phase {
    AWAITING,
    SERVING,
    DISCARDING,
    TUNNELING,
};

struct http1 {
    struct connection *connection;
    struct http_reader reader;
    struct http_exchange *exchange; /* while SERVING or TUNNELING */
    enum phase phase;
    enum exchange_wait wait;
    bool is_http_1_0;
    bool keep_alive;
    bool chunked; /* the response is */
    size_t discarded;
};

static bool request_is_read(const struct http1 *http)
{
    return http->reader.state == READER_COMPLETE || http->reader.state == READER_HEAD;
}

static void on_wake(void *stream)
{
    struct http1 *http = stream;
    connection_wake(http->connection);
}

static void on_send_continue(void *stream)
{
    struct http1 *http = stream;
    buffer_append_text(&http->connection->output, "HTTP/1.1 100 Continue\r\n\r\n");
}

static bool can_keep_alive(const struct http1 *http)
{
    const struct http_exchange *exchange = http->exchange;
    const struct http_response_head *response = &exchange->response;
    bool ends_by_closing =
        response->has_body && response->content_length == HTTP_STREAMED && !http->chunked;
    bool body_is_unwanted = exchange->awaits_continue ||
                            response->status == HTTP_STATUS_PAYLOAD_TOO_LARGE ||
                            (exchange->paused && http->reader.remaining > WORTH_DISCARDING_MAX);
    return http->keep_alive && !response->closes_connection && !ends_by_closing &&
           (request_is_read(http) || !body_is_unwanted);
}

static void append_framing(const struct http1 *http, struct buffer *out)
{
    const struct http_response_head *response = &http->exchange->response;
    if (http->chunked) {
        http_append_header(out, "transfer-encoding", "chunked");
    } else if (response->content_length != HTTP_STREAMED) {
        buffer_printf(out, "content-length: %" PRId64 "\r\n", response->content_length);
    }
    if (http->phase == TUNNELING) {
        const char *protocol = header_list_get(&response->headers, "upgrade");
        http_append_header(out, "connection", "Upgrade");
        http_append_header(out, "upgrade",
                           protocol != NULL ? protocol
                                            : http_header(&http->exchange->request, "upgrade"));
    } else if (!http->keep_alive) {
        http_append_header(out, "connection", "close");
    } else if (http->is_http_1_0) {
        http_append_header(out, "connection", "keep-alive");
    }
}

static const char *reason_for(int status)
{
    const char *reason = http_status_str(status);
    return reason[0] == '<' ? "" : reason; /* http-parser says "<unknown>" */
}

static void on_start(void *stream)
{
    struct http1 *http = stream;
    const struct http_response_head *response = &http->exchange->response;
    if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        http->phase = TUNNELING;
    }
    http->chunked = response->has_body && response->content_length == HTTP_STREAMED &&
                    !http->is_http_1_0 && http->phase != TUNNELING;
    http->keep_alive = can_keep_alive(http);

    struct buffer *out = &http->connection->output;
    buffer_printf(out, "HTTP/1.1 %d %s\r\n", response->status, reason_for(response->status));
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct http_header *header = &response->headers.items[i];
        if (!header_is_hop_by_hop(header->name)) {
            http_append_header(out, header->name, header->value);
        }
    }
    append_framing(http, out);
    buffer_append_text(out, "\r\n");
    connection_wake(http->connection);
}

static bool on_write(void *stream, struct bytes bytes)
{
    struct http1 *http = stream;
    if (http->chunked) {
        http_append_chunk(&http->connection->output, bytes);
    } else {
        buffer_append(&http->connection->output, bytes);
    }
    connection_wake(http->connection);
    return connection_backlog(http->connection) < OUTPUT_HIGH_MARK;
}

static void on_finish(void *stream)
{
    struct http1 *http = stream;
    if (http->chunked) {
        http_append_last_chunk(&http->connection->output, &http->exchange->response.trailers);
    }
    http->exchange = NULL;
    http->phase = http->reader.state == READER_HEAD ? AWAITING : DISCARDING;
    http->discarded = 0;
    connection_set_idle(http->connection, true);
    connection_wake(http->connection);
    if (!http->keep_alive) {
        connection_close(http->connection);
    }
}

static void on_abort(void *stream)
{
    struct http1 *http = stream;
    const struct http_response_head *response = &TAKE(http->exchange)->response;
    if (response->status != 0 && response->content_length == HTTP_STREAMED && !http->chunked) {
        connection_reset(http->connection); /* a plain close would be this body's proper end */
    } else {
        connection_close(http->connection);
    }
}

static const struct exchange_driver DRIVER = {
    .wake = on_wake,
    .start = on_start,
    .send_continue = on_send_continue,
    .write = on_write,
    .finish = on_finish,
    .abort = on_abort,
};

/* Ends the connection, and whatever exchange is on it, unanswered. */
static void give_up(struct http1 *http)
{
    struct http_exchange *exchange = http->exchange;
    if (exchange != NULL) {
        on_abort(http);
        exchange_lose(exchange);
    }
    connection_close(http->connection);
}

/* Likewise, but says why if no answer has begun. */
static void refuse(struct http1 *http, int status, const struct error *err)
{
    if (http->phase == DISCARDING ||
        (http->exchange != NULL && http->exchange->response.status != 0)) {
        give_up(http);
        return;
    }
    exchange_lose(http->exchange);
    http->exchange = exchange_new(http->connection, &(struct http_head){0}, &DRIVER, http);
    exchange_refuse(http->exchange, status, err);
}

static void refuse_malformed(struct http1 *http, struct error *err)
{
    error_wrap(err, "malformed HTTP");
    refuse(http,
           err->code == ERR_TOO_LARGE ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE
                                      : HTTP_STATUS_BAD_REQUEST,
           err);
}

static void begin_exchange(struct http1 *http)
{
    struct http_head *head = &http->reader.head;
    http->phase = SERVING;
    http->wait = WAIT_OWNER; /* so that no deadline carries over from the last request */
    http->is_http_1_0 = head->is_http_1_0;
    http->keep_alive = head->keep_alive;
    http->exchange = exchange_new(http->connection, head, &DRIVER, http);
    connection_set_idle(http->connection, false);
    exchange_dispatch(http->exchange, http->connection);
}

static void on_body(struct http1 *http, struct bytes body)
{
    if (http->phase == SERVING) {
        exchange_give_body(http->exchange, body);
        return;
    }
    http->discarded += body.size;
    if (http->discarded > DISCARD_SIZE_MAX) {
        connection_close(http->connection);
    }
}

static void on_input_ended(struct http1 *http)
{
    if (http->phase == AWAITING && !http_reader_is_in_head(&http->reader)) {
        connection_close(http->connection);
        return;
    }
    struct error err;
    error_set(&err, ERR_INVALID, "the connection ended before the request did");
    refuse_malformed(http, &err);
}

/* Acts on the request's next event, and returns whether there was one. */
static bool read_request(struct http1 *http)
{
    struct buffer *input = &http->connection->input;
    struct bytes unread = buffer_bytes(input);
    struct bytes body = NO_BYTES;
    struct error err;
    enum http_event event = http_reader_next(&http->reader, &unread, &body, &err);
    buffer_consume(input, input->size - unread.size);
    switch (event) {
    case HTTP_EVENT_HEAD:
        begin_exchange(http);
        return true;
    case HTTP_EVENT_BODY:
        on_body(http, body);
        return true;
    case HTTP_EVENT_END:
        if (http->phase == SERVING) {
            exchange_end_body(http->exchange);
        } else {
            http->phase = AWAITING;
        }
        return true;
    case HTTP_EVENT_FAILED:
        refuse_malformed(http, &err);
        return false;
    case HTTP_EVENT_NEED_MORE:
        break;
    }
    if (http->connection->input_ended) {
        on_input_ended(http);
    }
    return false;
}

static bool read_tunnel(struct http1 *http)
{
    struct bytes bytes = buffer_bytes(&http->connection->input);
    if (bytes.size > 0) {
        buffer_consume(&http->connection->input, bytes.size);
        exchange_give_body(http->exchange, bytes);
    } else if (http->connection->input_ended) {
        exchange_end_body(http->exchange);
    }
    return bytes.size > 0;
}

static bool wants_input(const struct http1 *http)
{
    if (http->connection->state != CONNECTION_OPEN) {
        return false;
    }
    if (http->exchange != NULL) {
        return exchange_wants_body(http->exchange);
    }
    /* A client that asks and never reads must not make answers pile up. */
    return http->phase == DISCARDING || connection_backlog(http->connection) < OUTPUT_HIGH_MARK;
}

static bool may_wait_half_closed(const struct http1 *http)
{
    return http->connection->set->options.is_proxy && http->connection->tls == NULL;
}

static enum exchange_wait present_wait(const struct http1 *http)
{
    if (http->phase == AWAITING) {
        return http_reader_is_in_head(&http->reader) ? WAIT_HEAD : WAIT_IDLE;
    }
    if (http->phase == DISCARDING) {
        return WAIT_DISCARD;
    }
    if (http->phase == TUNNELING || http->exchange == NULL) {
        return WAIT_OWNER;
    }
    if (http->connection->peer_closed && !may_wait_half_closed(http)) {
        return WAIT_HALF_CLOSED;
    }
    return exchange_present_wait(http->exchange);
}

static void renew_deadline(struct http1 *http, bool progressed)
{
    enum exchange_wait wait = present_wait(http);
    if (wait != http->wait || (progressed && wait != WAIT_DISCARD)) {
        http->wait = wait;
        connection_set_deadline(http->connection, exchange_timeout_ms(wait, http->connection));
    }
}

static bool has_left_a_stream(const struct http1 *http)
{
    return http->connection->input_ended && http->phase == SERVING && http->exchange != NULL &&
           http->exchange->response.status != 0 &&
           http->exchange->response.content_length == HTTP_STREAMED &&
           http->connection->input.size == 0 && !may_wait_half_closed(http);
}

static void advance(void *session)
{
    struct http1 *http = session;
    bool progressed = false;
    if (http->exchange != NULL && connection_backlog(http->connection) <= OUTPUT_LOW_MARK) {
        progressed = exchange_drain(http->exchange);
    }
    while (wants_input(http) &&
           (http->phase == TUNNELING ? read_tunnel(http) : read_request(http))) {
        progressed = true;
    }
    if (has_left_a_stream(http)) {
        give_up(http);
    }
    renew_deadline(http, progressed);
    http->connection->awaits_body = http->wait == WAIT_BODY;
    http->connection->held = http->reader.lines.size;
}

static void on_deadline(void *session)
{
    struct http1 *http = session;
    if (http->wait != present_wait(http)) {
        renew_deadline(http, false);
        return;
    }
    if (http->wait != WAIT_HEAD && http->wait != WAIT_BODY) {
        give_up(http);
        return;
    }
    struct error err;
    error_set(&err, ERR_INVALID, "the request's %s did not arrive in time",
              http->wait == WAIT_HEAD ? "headers" : "body");
    refuse(http, HTTP_STATUS_REQUEST_TIMEOUT, &err);
}

static void on_closed(void *session)
{
    struct http1 *http = session;
    exchange_lose(http->exchange);
    http_reader_free(&http->reader);
    free(http);
}

void http1_serve(struct connection *connection)
{
    static const struct protocol protocol = {advance, on_deadline, on_closed};
    struct http1 *http = NEW(struct http1);
    http->connection = connection;
    http->reader.direction = HTTP_REQUESTS;
    http->wait = WAIT_HEAD;
    connection->protocol = &protocol;
    connection->session = http;
}
