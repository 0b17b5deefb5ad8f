#include "tunnel.h"

#include "api/answer.h"
#include "api/call.h"
#include "api/socket.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"

enum {
    READ_SIZE = 64 * KIB,
};

struct tunnel {
    uv_tcp_t client;
    uv_write_t write;
    uv_shutdown_t shutdown;
    const struct id *sandbox;
    char *session; /* its id, encoded */
    struct socket *socket;
    struct buffer unwritten;
    struct buffer writing;
    bool client_ended;
    bool owes_shutdown; /* the guest has ended its half */
    bool failed;
    struct error failure;
    done_fn done;
    void *context;
};

static uv_stream_t *client_of(struct tunnel *tunnel)
{
    return (uv_stream_t *)&tunnel->client;
}

/* A session that could not be revoked expires by itself. */
static void on_revoked(void *unused, json_t *answer, const struct error *err)
{
}

static void on_client_closed(uv_handle_t *handle)
{
    AUTO_FREE struct tunnel *tunnel = handle->data;
    if (tunnel->session != NULL) {
        AUTO_FREE char *path =
            text_format("/v1/sandboxes/%s/sessions/%s", tunnel->sandbox->text, tunnel->session);
        call_start(&(struct call_options){.method = "DELETE", .path = path}, on_revoked, NULL);
    }
    tunnel->done(tunnel->context, tunnel->failed ? &tunnel->failure : NULL);
    buffer_free(&tunnel->unwritten);
    buffer_free(&tunnel->writing);
    free(tunnel->session);
}

static void close_tunnel(struct tunnel *tunnel)
{
    socket_close(TAKE(tunnel->socket));
    if (!uv_is_closing((uv_handle_t *)&tunnel->client)) {
        uv_close((uv_handle_t *)&tunnel->client, on_client_closed);
    }
}

/* The client gets a reset, so that it cannot take a broken answer for a whole one. */
static void fail(struct tunnel *tunnel, const struct error *err)
{
    tunnel->failed = true;
    tunnel->failure = *err;
    uv_tcp_close_reset(&tunnel->client, on_client_closed);
    close_tunnel(tunnel);
}

static void on_all_written(struct tunnel *tunnel)
{
    if (tunnel->socket == NULL) {
        close_tunnel(tunnel);
        return;
    }
    if (tunnel->owes_shutdown) {
        tunnel->owes_shutdown = false;
        uv_shutdown(&tunnel->shutdown, client_of(tunnel), NULL);
    }
    socket_resume(tunnel->socket);
}

static void write_to_client(struct tunnel *tunnel);

static void on_written(uv_write_t *write, int status)
{
    struct tunnel *tunnel = write->handle->data;
    buffer_consume(&tunnel->writing, tunnel->writing.size);
    if (status < 0 || uv_is_closing((uv_handle_t *)&tunnel->client)) {
        close_tunnel(tunnel);
    } else {
        write_to_client(tunnel);
    }
}

static void write_to_client(struct tunnel *tunnel)
{
    if (tunnel->writing.size > 0) {
        return;
    }
    if (tunnel->unwritten.size == 0) {
        on_all_written(tunnel);
        return;
    }
    struct buffer emptied = tunnel->writing;
    tunnel->writing = tunnel->unwritten;
    tunnel->unwritten = emptied;
    uv_buf_t piece = uv_buf_init((char *)tunnel->writing.data, (unsigned)tunnel->writing.size);
    if (uv_write(&tunnel->write, client_of(tunnel), &piece, 1, on_written) != 0) {
        close_tunnel(tunnel);
    }
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    static char memory[READ_SIZE]; /* each read is passed on before the next begins */
    *room = uv_buf_init(memory, sizeof(memory));
}

static void on_read(uv_stream_t *client, ssize_t size, const uv_buf_t *room)
{
    struct tunnel *tunnel = client->data;
    if (size < 0 && size != UV_EOF) {
        close_tunnel(tunnel);
    } else if (size == 0 || tunnel->socket == NULL) {
        return;
    } else if (size == UV_EOF) {
        tunnel->client_ended = true;
        socket_send(tunnel->socket, bytes_of_text("{\"type\":\"close_stdin\",\"seq\":1}"), false);
    } else if (!socket_send(tunnel->socket, BYTES_OF(room->base, (size_t)size), true)) {
        uv_read_stop(client);
    }
}

static void read_from_client(void *context)
{
    struct tunnel *tunnel = context;
    if (!tunnel->client_ended) {
        uv_read_start(client_of(tunnel), on_allocate, on_read);
    }
}

static void on_socket_end(void *context, const struct error *err)
{
    struct tunnel *tunnel = context;
    if (err != NULL) {
        fail(tunnel, err);
        return;
    }
    socket_close(TAKE(tunnel->socket));
    write_to_client(tunnel);
}

static void on_message(void *context, struct bytes bytes, bool is_binary)
{
    struct tunnel *tunnel = context;
    if (is_binary) {
        buffer_append(&tunnel->unwritten, bytes);
        socket_pause(tunnel->socket);
        write_to_client(tunnel);
        return;
    }
    json_auto_t *frame = answer_parse(bytes);
    if (answer_is(frame, "type", "attached")) {
        read_from_client(tunnel);
    } else if (answer_is(frame, "type", "eof")) {
        tunnel->owes_shutdown = true;
        write_to_client(tunnel);
    } else if (answer_is(frame, "type", "closed")) {
        on_socket_end(tunnel, NULL);
    } else if (answer_is(frame, "type", "error")) {
        struct error err;
        answer_failure(frame, &err);
        fail(tunnel, &err);
    }
}

static void on_session(void *context, json_t *session, const struct error *err)
{
    static const struct socket_handler handler = {on_message, read_from_client, on_socket_end};
    struct tunnel *tunnel = context;
    if (err != NULL) {
        fail(tunnel, err);
        return;
    }
    tunnel->session = url_encode(answer_text(session, "id"));
    AUTO_FREE char *path = text_format("/v1/sessions/%s/attach?half_close=true", tunnel->session);
    const char *token = answer_text(json_object_get(session, "attach"), "token");
    tunnel->socket = socket_open(path, token, NULL, &handler, tunnel);
}

void tunnel_accept(uv_stream_t *listener, const struct id *sandbox, uint16_t port, done_fn done,
                   void *context)
{
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){.sandbox = sandbox, .done = done, .context = context};
    uv_tcp_init(uv_default_loop(), &tunnel->client);
    tunnel->client.data = tunnel;
    if (uv_accept(listener, client_of(tunnel)) != 0) {
        close_tunnel(tunnel);
        return;
    }
    uv_tcp_nodelay(&tunnel->client, true);
    AUTO_FREE char *path = text_format("/v1/sandboxes/%s/port-sessions", sandbox->text);
    json_auto_t *body = json_pack("{s:i, s:s}", "port", port, "protocol", "tcp");
    call_start(&(struct call_options){.method = "POST", .path = path, .body = body}, on_session,
               tunnel);
}
