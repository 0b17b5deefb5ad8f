/* Each direction stops its source while its sink is full, and ends by itself with EOF.
 *
 * A server may answer and hang up without reading all that it was sent. Its answer must still
 * arrive, so a failed write only discards the rest, and a reset closes the stream without an error
 * (which could overtake the data) and without EOF (which would pass for a clean end). */
#include "ports.h"

#include <inttypes.h>
#include <string.h>
#include <uv.h>

#include "common/core/memory.h"

/* Between them, these reach servers bound to either loopback address or to either wildcard. */
enum loopback {
    LOOPBACK_IPV4,
    LOOPBACK_IPV6,
};

struct relay {
    struct stream *stream; /* NULL once it is closing */
    uint16_t port;
    enum loopback loopback;
    uv_tcp_t socket;
    uv_connect_t connect;
    uv_write_t write;
    uv_shutdown_t shutdown;
    struct buffer unwritten; /* the stream is paused while this holds anything */
    bool caller_ended;
    bool server_ended;
};

static void dial(struct relay *relay);

static uv_stream_t *socket_of(struct relay *relay)
{
    return (uv_stream_t *)&relay->socket;
}

static void on_socket_closed(uv_handle_t *handle)
{
    struct relay *relay = handle->data;
    if (relay->stream != NULL) {
        relay->loopback = LOOPBACK_IPV6;
        dial(relay);
        return;
    }
    buffer_free(&relay->unwritten);
    free(relay);
}

static void close_socket(struct relay *relay)
{
    if (!uv_is_closing((uv_handle_t *)&relay->socket)) {
        uv_close((uv_handle_t *)&relay->socket, on_socket_closed);
    }
}

static void finish(void *context, const struct error *err)
{
    struct relay *relay = context;
    stream_close(TAKE(relay->stream), err);
    close_socket(relay);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    static char scratch[STREAM_CHUNK];
    *room = uv_buf_init(scratch, sizeof(scratch));
}

static void on_read(uv_stream_t *socket, ssize_t size, const uv_buf_t *room)
{
    struct relay *relay = socket->data;
    if (size > 0 && !stream_send_data(relay->stream, BYTES_OF(room->base, (size_t)size))) {
        uv_read_stop(socket);
    }
    if (size == UV_EOF) {
        relay->server_ended = true;
        stream_send(relay->stream, PART_EOF, NO_BYTES);
    }
    if (size < 0 && (size != UV_EOF || relay->caller_ended)) {
        finish(relay, NULL);
    }
}

static void on_drain(void *context)
{
    struct relay *relay = context;
    if (!relay->server_ended) {
        uv_read_start(socket_of(relay), on_allocate, on_read);
    }
}

static void on_written(uv_write_t *write, int status)
{
    struct relay *relay = write->handle->data;
    buffer_consume(&relay->unwritten, relay->unwritten.size);
    if (relay->stream != NULL) {
        stream_resume(relay->stream);
    }
}

static void write_to_server(struct relay *relay, struct bytes bytes)
{
    uv_buf_t all = uv_buf_init((char *)bytes.data, (unsigned)bytes.size);
    int written = uv_try_write(socket_of(relay), &all, 1);
    if (written < 0 && written != UV_EAGAIN) {
        if (relay->server_ended) {
            finish(relay, NULL);
        }
        return;
    }
    struct bytes rest = bytes_after(bytes, written < 0 ? 0 : (size_t)written);
    if (rest.size > 0) {
        buffer_append(&relay->unwritten, rest);
        uv_buf_t queued = uv_buf_init((char *)relay->unwritten.data, (unsigned)rest.size);
        stream_pause(relay->stream);
        if (uv_write(&relay->write, socket_of(relay), &queued, 1, on_written) != 0) {
            finish(relay, NULL);
        }
    }
}

static void on_part(void *context, const struct part *part)
{
    struct relay *relay = context;
    if (relay->caller_ended) {
        return;
    }
    if (part->kind == PART_DATA) {
        write_to_server(relay, part->bytes);
    } else if (part->kind == PART_EOF && relay->server_ended) {
        finish(relay, NULL);
    } else if (part->kind == PART_EOF) {
        relay->caller_ended = true;
        uv_shutdown(&relay->shutdown, socket_of(relay), NULL);
    }
}

static void on_not_connected(struct relay *relay)
{
    if (relay->loopback == LOOPBACK_IPV4) {
        close_socket(relay);
        return;
    }
    struct error err;
    error_set(&err, ERR_PORT_CLOSED, "nothing listens on port %u in the sandbox", relay->port);
    finish(relay, &err);
}

static void on_connected(uv_connect_t *connect, int status)
{
    struct relay *relay = connect->handle->data;
    if (relay->stream == NULL) {
        return;
    }
    if (status != 0) {
        on_not_connected(relay);
        return;
    }
    uv_tcp_nodelay(&relay->socket, true);
    stream_send(relay->stream, PART_ACK, NO_BYTES);
    stream_resume(relay->stream);
    uv_read_start(socket_of(relay), on_allocate, on_read);
}

static void dial(struct relay *relay)
{
    struct sockaddr_storage address;
    if (relay->loopback == LOOPBACK_IPV4) {
        uv_ip4_addr("127.0.0.1", relay->port, (struct sockaddr_in *)&address);
    } else {
        uv_ip6_addr("::1", relay->port, (struct sockaddr_in6 *)&address);
    }
    uv_tcp_init(uv_default_loop(), &relay->socket);
    relay->socket.data = relay;
    if (uv_tcp_connect(&relay->connect, &relay->socket, (const struct sockaddr *)&address,
                       on_connected) != 0) {
        on_not_connected(relay);
    }
}

void ports_connect(struct stream *stream, const void *request)
{
    static const struct stream_handler handler = {on_part, on_drain, finish};

    const struct connect_request *connect = request;
    if (connect->port == 0 || connect->port > UINT16_MAX) {
        struct error err;
        error_invalid(&err, "port", "%" PRIu64 " is not a port number", connect->port);
        stream_close(stream, &err);
        return;
    }
    struct relay *relay = NEW(struct relay);
    relay->stream = stream;
    relay->port = (uint16_t)connect->port;
    stream_set_handler(stream, &handler, relay);
    stream_pause(stream);
    dial(relay);
}
