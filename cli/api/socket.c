/* Debian 12's libcurl has no WebSockets, so it only connects here, which brings proxies and TLS,
 * and wslay does the framing.
 *
 * Connecting blocks, so it runs on the thread pool. From then on everything happens in step(),
 * which runs when the descriptor is ready or the owner has asked for something. */
#include "socket.h"

#include <string.h>
#include <sys/param.h>
#include <uv.h>
#include <wslay/wslay.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "handshake.h"
#include "server.h"

enum {
    READ_SIZE = 256 * KIB,
    SEND_QUEUE_HIGH = 256 * KIB,
    MESSAGE_MAX = 16 * MIB,
};

enum phase {
    CONNECTING,
    SHAKING_HANDS,
    OPEN,
    ENDED,
};

struct socket {
    const struct socket_handler *handler; /* NULL once the owner has closed it */
    void *context;
    enum phase phase;
    CURL *easy;
    uv_poll_t watcher;
    struct task next_step;
    struct handshake handshake;
    wslay_event_context_ptr frames;
    struct buffer received;
    struct buffer queued;
    struct buffer sending; /* apart, because OpenSSL must see the same bytes at a repeated write */
    bool paused;
    bool owes_drain;
    char reason[CURL_ERROR_SIZE];
};

static void step(void *context);

static void on_ready(uv_poll_t *watcher, int status, int events)
{
    struct socket *socket = watcher->data;
    if (status < 0 && socket->paused) {
        return; /* libuv has stopped watching, and the read after the resume finds the error */
    }
    step(socket);
}

static bool is_active(const struct socket *socket)
{
    return socket->handler != NULL && (socket->phase == SHAKING_HANDS || socket->phase == OPEN);
}

static void schedule_step(struct socket *socket)
{
    if (is_active(socket)) {
        task_defer(&socket->next_step, step, socket);
    }
}

static void end(struct socket *socket, const struct error *err)
{
    if (socket->handler == NULL) {
        return;
    }
    if (socket->phase != CONNECTING) {
        uv_poll_stop(&socket->watcher);
    }
    socket->phase = ENDED;
    socket->handler->on_end(socket->context, err);
}

static ssize_t give_received(wslay_event_context_ptr frames, uint8_t *room, size_t capacity,
                             int flags, void *context)
{
    struct socket *socket = context;
    size_t size = MIN(capacity, socket->received.size);
    if (size == 0) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(room, socket->received.data, size);
    buffer_consume(&socket->received, size);
    return (ssize_t)size;
}

static ssize_t queue_frame(wslay_event_context_ptr frames, const uint8_t *data, size_t size,
                           int flags, void *context)
{
    struct socket *socket = context;
    buffer_append(&socket->queued, BYTES_OF(data, size));
    return (ssize_t)size;
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t size, void *context)
{
    random_fill(mask, size);
    return 0;
}

static void on_message(wslay_event_context_ptr frames,
                       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    struct socket *socket = context;
    if (socket->handler != NULL && !wslay_is_ctrl_frame(message->opcode)) {
        socket->handler->on_message(socket->context, BYTES_OF(message->msg, message->msg_length),
                                    message->opcode == WSLAY_BINARY_FRAME);
    }
}

/* A failed write only drops the bytes: the server's last words may still wait to be read. */
static void flush(struct socket *socket)
{
    while (socket->sending.size + socket->queued.size > 0) {
        if (socket->sending.size == 0) {
            struct buffer emptied = socket->sending;
            socket->sending = socket->queued;
            socket->queued = emptied;
        }
        size_t sent = 0;
        CURLcode result =
            curl_easy_send(socket->easy, socket->sending.data, socket->sending.size, &sent);
        if (result == CURLE_AGAIN) {
            return;
        }
        buffer_consume(&socket->sending, result == CURLE_OK ? sent : socket->sending.size);
    }
}

static void take_received(struct socket *socket)
{
    struct error err;
    if (socket->phase == SHAKING_HANDS) {
        enum handshake_state state = handshake_read(&socket->handshake, &socket->received, &err);
        if (state == HANDSHAKE_FAILED) {
            end(socket, &err);
        }
        if (state != HANDSHAKE_ACCEPTED) {
            return;
        }
        socket->phase = OPEN;
    }
    bool understood = wslay_event_recv(socket->frames) == 0;
    wslay_event_send(socket->frames); /* pongs */
    if (wslay_event_get_close_received(socket->frames)) {
        end(socket, NULL);
    } else if (!understood || !wslay_event_want_read(socket->frames)) {
        error_set(&err, ERR_PROTOCOL, "the server broke the WebSocket protocol");
        end(socket, &err);
    }
}

static void receive(struct socket *socket)
{
    size_t size = 0;
    uint8_t *room = buffer_reserve(&socket->received, READ_SIZE);
    CURLcode result = curl_easy_recv(socket->easy, room, READ_SIZE, &size);
    if (result == CURLE_AGAIN) {
        return;
    }
    if (result != CURLE_OK || size == 0) {
        struct error err;
        server_failure(CURLE_RECV_ERROR, result == CURLE_OK ? "it hung up" : socket->reason, &err);
        end(socket, &err);
        return;
    }
    socket->received.size += size;
    take_received(socket);
    schedule_step(socket); /* TLS may hold more, which the descriptor would not show */
}

static void step(void *context)
{
    struct socket *socket = context;
    if (is_active(socket) && !socket->paused) {
        receive(socket);
    }
    if (!is_active(socket)) {
        return;
    }
    flush(socket);
    bool has_unsent = socket->sending.size > 0;
    uv_poll_start(&socket->watcher,
                  (socket->paused ? 0 : UV_READABLE) | (has_unsent ? UV_WRITABLE : 0), on_ready);
    if (socket->owes_drain && !has_unsent && socket->handler->on_drain != NULL) {
        socket->owes_drain = false;
        socket->handler->on_drain(socket->context);
    }
}

static void release(void *context)
{
    struct socket *socket = context;
    wslay_event_context_free(socket->frames);
    curl_easy_cleanup(socket->easy);
    buffer_free(&socket->received);
    buffer_free(&socket->queued);
    buffer_free(&socket->sending);
    free(socket);
}

static bool connect_to_server(void *context, struct error *err)
{
    struct socket *socket = context;
    CURLcode result = curl_easy_perform(socket->easy);
    return result == CURLE_OK || server_failure(result, socket->reason, err);
}

static void on_connected(void *context, const struct error *err)
{
    struct socket *socket = context;
    if (socket->handler == NULL) {
        release(socket);
    } else if (err != NULL) {
        end(socket, err);
    } else {
        curl_socket_t descriptor = CURL_SOCKET_BAD;
        curl_easy_getinfo(socket->easy, CURLINFO_ACTIVESOCKET, &descriptor);
        uv_poll_init_socket(uv_default_loop(), &socket->watcher, descriptor);
        socket->watcher.data = socket;
        socket->phase = SHAKING_HANDS;
        step(socket);
    }
}

struct socket *socket_open(const char *path, const char *token, const char *header,
                           const struct socket_handler *handler, void *context)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_received,
        .send_callback = queue_frame,
        .genmask_callback = make_mask,
        .on_msg_recv_callback = on_message,
    };
    struct socket *socket = NEW(struct socket);
    socket->handler = handler;
    socket->context = context;
    if (wslay_event_context_client_init(&socket->frames, &callbacks, socket) != 0) {
        abort(); /* out of memory */
    }
    wslay_event_config_set_max_recv_msg_length(socket->frames, MESSAGE_MAX);

    AUTO_FREE char *url = text_format("%s%s", server.url, path);
    socket->handshake = handshake_begin(url, token, header, &socket->queued);
    socket->easy = server_open(path, socket->reason);
    curl_easy_setopt(socket->easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(socket->easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    work_run(connect_to_server, on_connected, socket);
    return socket;
}

bool socket_send(struct socket *socket, struct bytes bytes, bool is_binary)
{
    struct wslay_event_msg message = {is_binary ? WSLAY_BINARY_FRAME : WSLAY_TEXT_FRAME, bytes.data,
                                      bytes.size};
    wslay_event_queue_msg(socket->frames, &message);
    wslay_event_send(socket->frames);
    schedule_step(socket);
    if (socket->sending.size + socket->queued.size >= SEND_QUEUE_HIGH) {
        socket->owes_drain = true;
    }
    return !socket->owes_drain;
}

void socket_pause(struct socket *socket)
{
    socket->paused = true;
}

void socket_resume(struct socket *socket)
{
    socket->paused = false;
    schedule_step(socket);
}

static void on_watcher_closed(uv_handle_t *watcher)
{
    release(watcher->data);
}

void socket_close(struct socket *socket)
{
    if (socket == NULL) {
        return;
    }
    if (socket->phase == OPEN) {
        wslay_event_queue_close(socket->frames, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
        wslay_event_send(socket->frames);
        flush(socket);
    }
    socket->handler = NULL;
    task_cancel(&socket->next_step);
    if (socket->watcher.loop != NULL) {
        uv_close((uv_handle_t *)&socket->watcher, on_watcher_closed);
    } else if (socket->phase == ENDED) {
        release(socket); /* it never connected; otherwise on_connected is still to come */
    }
}
