/* Calls in HTTP/1.1, one at a time. The connection serves another only if both the request and the
 * response were whole, and not a byte follows. */
#include "common/core/memory.h"
#include "upstream_driver.h"

enum {
    UNCONSUMED_HIGH_MARK = 128 * KIB,
};

struct http1_upstream {
    struct http_upstream *upstream;
    struct connection *connection;
    struct http_client client;
    struct http_call *call; /* or NULL */
    bool has_served;
    bool has_heard; /* any of this call's response */
};

static void on_write(void *stream, struct bytes bytes)
{
    struct http1_upstream *http = stream;
    http_client_write(&http->client, bytes, &http->connection->output);
    http->call->is_full = connection_backlog(http->connection) >= OUTPUT_HIGH_MARK;
    connection_wake(http->connection);
}

static void on_finish(void *stream)
{
    struct http1_upstream *http = stream;
    if (http->client.upgraded) {
        connection_end_output(http->connection);
    } else {
        http_client_finish(&http->client, &http->connection->output);
    }
    connection_wake(http->connection);
}

static void on_consumed(void *stream, size_t size)
{
    struct http1_upstream *http = stream;
    if (http->connection->input.size > 0) {
        connection_wake(http->connection);
    }
}

static void on_cancel(void *stream)
{
    struct http1_upstream *http = stream;
    http->call = NULL;
    connection_reset(http->connection);
}

static bool can_call(const void *session)
{
    const struct http1_upstream *http = session;
    return http->call == NULL && http->connection->input.size == 0;
}

static void start(void *session, struct http_call *call, const struct http_client_request *request)
{
    static const struct call_driver driver = {on_write, on_finish, on_consumed, on_cancel};
    struct http1_upstream *http = session;
    struct error err;
    http_client_free(&http->client);
    if (!http_client_start(&http->client, request, &http->connection->output, &err)) {
        call_release(call, &err);
        return;
    }
    http->call = call;
    http->has_heard = false;
    call->driver = &driver;
    call->stream = http;
}

static void take_head(struct http1_upstream *http)
{
    struct http_head *head = &http->client.reader.head;
    http->call->head = *head;
    http->call->has_head = true;
    head->headers = (struct header_list){0};
}

/* Moves the input to the call, until that has `room` bytes. False if the response is malformed. */
static bool read_response(struct http1_upstream *http, size_t room, struct error *err)
{
    struct http_call *call = http->call;
    struct buffer *input = &http->connection->input;
    http->has_heard |= input->size > 0;
    while (!call->has_ended && (call->body.size < room || input->size == 0)) {
        struct bytes unread = buffer_bytes(input);
        struct bytes body = NO_BYTES;
        enum http_event event = http_client_read(&http->client, &unread, &body, err);
        buffer_append(&call->body, body);
        buffer_consume(input, input->size - unread.size);
        if (event == HTTP_EVENT_FAILED || event == HTTP_EVENT_NEED_MORE) {
            return event == HTTP_EVENT_NEED_MORE;
        }
        if (event == HTTP_EVENT_HEAD) {
            take_head(http);
        } else if (event == HTTP_EVENT_END) {
            call->trailers = http->client.reader.trailers;
            http->client.reader.trailers = (struct header_list){0};
            call->has_ended = true;
        }
        call_changed(call);
    }
    return true;
}

/* `is_clean` unless it was reset, which cannot be the end of a body. */
static void end_with_connection(struct http1_upstream *http, bool is_clean)
{
    struct http_call *call = http->call;
    struct error err;
    error_set(&err, ERR_UPSTREAM, "the connection to the server broke");
    if (read_response(http, SIZE_MAX, &err) && !call->has_ended && is_clean) {
        call->has_ended = http_client_on_closed(&http->client, &err);
    }
    call->may_be_stale = http->has_served && !http->has_heard;
    call_release(TAKE(http->call), &err);
}

static void serve_call(struct http1_upstream *http)
{
    struct http_call *call = http->call;
    struct connection *connection = http->connection;
    struct error err = {0};
    if (!read_response(http, UNCONSUMED_HIGH_MARK, &err) || call->has_ended) {
        bool is_reusable = call->has_ended && http_client_can_reuse(&http->client) &&
                           connection->input.size == 0 && connection_backlog(connection) == 0;
        call_release(TAKE(http->call), &err);
        if (!is_reusable) {
            connection_close_now(connection);
            return;
        }
        http->has_served = true;
        upstream_set_idle(http->upstream, true);
        upstream_tell_ready(http->upstream);
    } else if (connection->input_ended) {
        end_with_connection(http, true);
    } else if (call->was_told_to_continue != http->client.was_told_to_continue ||
               (call->is_full && connection_backlog(connection) <= OUTPUT_LOW_MARK)) {
        call->was_told_to_continue = http->client.was_told_to_continue;
        call->is_full = false;
        call_changed(call);
    }
}

static void advance(void *session)
{
    struct http1_upstream *http = session;
    struct connection *connection = http->connection;
    if (http->call != NULL) {
        serve_call(http);
    }
    if (http->call == NULL && (connection->input.size > 0 || connection->input_ended)) {
        connection_close_now(connection);
    }
}

static void on_idle_too_long(void *session)
{
    struct http1_upstream *http = session;
    connection_close_now(http->connection);
}

static void on_closed(void *session)
{
    struct http1_upstream *http = session;
    if (http->call != NULL) {
        end_with_connection(http, false);
    }
    http_client_free(&http->client);
    free(http);
}

void upstream_speak_http1(struct http_upstream *upstream)
{
    static const struct protocol protocol = {advance, on_idle_too_long, on_closed};
    static const struct upstream_driver driver = {can_call, start};
    struct http1_upstream *http = NEW(struct http1_upstream);
    http->upstream = upstream;
    http->connection = upstream->connection;
    upstream->driver = &driver;
    upstream->connection->protocol = &protocol;
    upstream->connection->session = http;
}
