/* wslay does the framing. It cannot be stopped between two messages, so those that it finds in one
 * read wait in a queue, and nothing more is read until the owner has taken them all. */
#include "websocket.h"

#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>
#include <wslay/wslay.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"

enum {
    KEY_SIZE = 16,
};

/* From RFC 6455, section 1.3. */
static const char HANDSHAKE_GUID[] = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

struct queued_message {
    TAILQ_ENTRY(queued_message) link;
    bool is_binary;
    size_t size;
    uint8_t data[];
};

struct websocket {
    struct http_exchange *exchange; /* NULL once the owner has closed it */
    wslay_event_context_ptr framer;
    const struct websocket_handler *handler;
    void *context;
    struct bytes unread; /* while wslay reads */
    TAILQ_HEAD(, queued_message) messages;
    struct task task;
    bool paused;
    bool congested;
    bool owes_pong; /* one is stuck in congested output, so a flood of pings must wait */
    bool ended;
    bool told_gone;
};

static ssize_t give_input(wslay_event_context_ptr framer, uint8_t *destination, size_t capacity,
                          int flags, void *context)
{
    struct websocket *socket = context;
    size_t size = MIN(capacity, socket->unread.size);
    if (size == 0) {
        wslay_event_set_error(framer, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(destination, socket->unread.data, size);
    socket->unread = bytes_after(socket->unread, size);
    return (ssize_t)size;
}

static ssize_t take_output(wslay_event_context_ptr framer, const uint8_t *data, size_t size,
                           int flags, void *context)
{
    struct websocket *socket = context;
    socket->congested = !http_write(socket->exchange, BYTES_OF(data, size));
    return (ssize_t)size;
}

static void queue_message(wslay_event_context_ptr framer,
                          const struct wslay_event_on_msg_recv_arg *received, void *context)
{
    struct websocket *socket = context;
    if (wslay_is_ctrl_frame(received->opcode)) {
        socket->owes_pong |= received->opcode == WSLAY_PING && socket->congested;
        return;
    }
    struct queued_message *message = memory_new(1, sizeof(*message) + received->msg_length);
    message->is_binary = received->opcode == WSLAY_BINARY_FRAME;
    message->size = received->msg_length;
    if (message->size > 0) {
        memcpy(message->data, received->msg, message->size);
    }
    TAILQ_INSERT_TAIL(&socket->messages, message, link);
}

static struct queued_message *next_message(struct websocket *socket)
{
    struct queued_message *message = TAILQ_FIRST(&socket->messages);
    if (message != NULL) {
        TAILQ_REMOVE(&socket->messages, message, link);
    }
    return message;
}

static void deliver(void *context)
{
    struct websocket *socket = context;
    while (socket->exchange != NULL && !socket->paused && !TAILQ_EMPTY(&socket->messages)) {
        AUTO_FREE struct queued_message *message = next_message(socket);
        socket->handler->on_message(socket->context, BYTES_OF(message->data, message->size),
                                    message->is_binary);
    }
    if (socket->exchange == NULL) {
        return;
    }
    /* A paused socket reads on until a message waits, and so notices a client that only closes. */
    bool is_behind = !TAILQ_EMPTY(&socket->messages);
    if (is_behind || socket->owes_pong || socket->ended) {
        http_pause(socket->exchange);
    } else {
        http_resume(socket->exchange);
    }
    if (socket->ended && !is_behind && !socket->told_gone) {
        socket->told_gone = true;
        socket->handler->on_gone(socket->context);
    }
}

static void drop_messages(struct websocket *socket)
{
    while (!TAILQ_EMPTY(&socket->messages)) {
        free(next_message(socket));
    }
}

static void on_bytes(void *context, struct bytes bytes)
{
    struct websocket *socket = context;
    socket->unread = bytes;
    socket->ended = wslay_event_recv(socket->framer) != 0 || !wslay_event_want_read(socket->framer);
    wslay_event_send(socket->framer); /* pongs, and the answer to a close or a fault */
    deliver(socket);
}

static void on_bytes_end(void *context)
{
    struct websocket *socket = context;
    socket->ended = true;
    deliver(socket);
}

static void on_gone(void *context)
{
    drop_messages(context);
    on_bytes_end(context);
}

static void on_drain(void *context)
{
    struct websocket *socket = context;
    socket->congested = false;
    socket->owes_pong = false;
    task_defer(&socket->task, deliver, socket);
    if (socket->handler->on_drain != NULL && !socket->told_gone) {
        socket->handler->on_drain(socket->context);
    }
}

static bool check_handshake(struct http_exchange *exchange, struct error *err)
{
    const struct http_request *request = http_request_of(exchange);
    if (!text_equal(request->method, "GET") || !request->wants_upgrade ||
        strcasecmp(http_header(request, "upgrade"), "websocket") != 0) {
        return error_set(err, ERR_INVALID, "this takes a WebSocket handshake, over HTTP/1.1");
    }
    if (!text_equal(http_header(request, "sec-websocket-version"), "13")) {
        http_add_header(exchange, "sec-websocket-version", "13");
        return error_set(err, ERR_INVALID, "Sec-WebSocket-Version must be 13");
    }
    const char *key = http_header(request, "sec-websocket-key");
    AUTO_BUFFER decoded = {0};
    if (key == NULL || !base64_decode(bytes_of_text(key), &decoded) || decoded.size != KEY_SIZE) {
        return error_set(err, ERR_INVALID, "Sec-WebSocket-Key must be %d bytes in base64",
                         KEY_SIZE);
    }
    return true;
}

static void answer_handshake(struct http_exchange *exchange, const char *subprotocol)
{
    const char *key = http_header(http_request_of(exchange), "sec-websocket-key");
    AUTO_FREE char *challenge = text_format("%s%s", key, HANDSHAKE_GUID);
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1((const uint8_t *)challenge, strlen(challenge), digest);
    AUTO_BUFFER proof = {0};
    base64_encode(BYTES_OF(digest, sizeof(digest)), &proof);

    http_add_header(exchange, "upgrade", "websocket");
    http_add_header(exchange, "sec-websocket-accept", buffer_text(&proof));
    if (subprotocol != NULL) {
        http_add_header(exchange, "sec-websocket-protocol", subprotocol);
    }
    http_upgrade(exchange);
}

struct websocket *websocket_accept(struct http_exchange *exchange,
                                   const struct websocket_options *options, struct error *err)
{
    static const struct http_handler handler = {on_bytes, on_bytes_end, on_drain, on_gone};
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_input,
        .send_callback = take_output,
        .on_msg_recv_callback = queue_message,
    };
    if (!check_handshake(exchange, err)) {
        return NULL;
    }
    struct websocket *socket = NEW(struct websocket);
    socket->exchange = exchange;
    socket->handler = options->handler;
    socket->context = options->context;
    TAILQ_INIT(&socket->messages);
    if (wslay_event_context_server_init(&socket->framer, &callbacks, socket) != 0) {
        abort(); /* out of memory: see memory.h */
    }
    wslay_event_config_set_max_recv_msg_length(socket->framer, options->max_message_size);
    answer_handshake(exchange, options->subprotocol);
    http_set_handler(exchange, &handler, socket);
    http_resume(exchange);
    return socket;
}

bool websocket_send(struct websocket *socket, struct bytes bytes, bool is_binary)
{
    struct wslay_event_msg message = {is_binary ? WSLAY_BINARY_FRAME : WSLAY_TEXT_FRAME, bytes.data,
                                      bytes.size};
    /* One that is refused, after a close, is discarded. No drain would follow a false for it. */
    if (wslay_event_queue_msg(socket->framer, &message) == 0) {
        wslay_event_send(socket->framer);
    }
    return !socket->congested;
}

void websocket_pause(struct websocket *socket)
{
    socket->paused = true;
}

void websocket_resume(struct websocket *socket)
{
    socket->paused = false;
    task_defer(&socket->task, deliver, socket);
}

static void destroy(void *context)
{
    struct websocket *socket = context;
    drop_messages(socket);
    wslay_event_context_free(socket->framer);
    free(socket);
}

void websocket_close(struct websocket *socket, uint16_t code)
{
    wslay_event_queue_close(socket->framer, code, NULL, 0); /* refused if one was sent already */
    wslay_event_send(socket->framer);
    http_finish(TAKE(socket->exchange));
    task_cancel(&socket->task);
    task_defer(&socket->task, destroy, socket); /* deliver() may be further up the stack */
}
