#include "http_service.h"

#include "common/core/list.h"
#include "common/http/adopt.h"
#include "common/http/head.h"
#include "common/http/websocket.h"

enum {
    NEVER_MS = 86400000, /* a target fires timers itself */
    BLOCK_SIZE = 64 * KIB,
    LARGE_BLOCKS = 6, /* enough to fill a connection's output */
    CLOSE_NORMAL = 1000,
};

struct call {
    TAILQ_ENTRY(call) link;
    struct http_exchange *exchange;
    struct websocket *socket;
    bool echoes;
    bool is_upgraded;
    int64_t received;
    int blocks_left;
};

static TAILQ_HEAD(, call) calls = TAILQ_HEAD_INITIALIZER(calls);
static bool is_connected;
static bool has_sent_large;

static void forget(struct call *call)
{
    TAILQ_REMOVE(&calls, call, link);
    free(call);
}

static void finish(void *context)
{
    struct call *call = context;
    if (call->socket != NULL) {
        websocket_close(call->socket, CLOSE_NORMAL);
    } else {
        http_finish(call->exchange);
    }
    forget(call);
}

static void resume(void *context)
{
    struct call *call = context;
    if (call->socket != NULL) {
        websocket_resume(call->socket);
    } else {
        http_resume(call->exchange);
    }
}

static void on_body(void *context, struct bytes bytes)
{
    struct call *call = context;
    int64_t declared = http_request_of(call->exchange)->content_length;
    call->received += (int64_t)bytes.size;
    assert(call->is_upgraded || declared == HTTP_STREAMED || call->received <= declared);
    if (call->echoes && !http_write(call->exchange, bytes)) {
        http_pause(call->exchange);
    }
}

static void on_body_end(void *context)
{
    struct call *call = context;
    int64_t declared = http_request_of(call->exchange)->content_length;
    assert(call->is_upgraded || declared == HTTP_STREAMED || call->received == declared);
    if (!call->echoes) {
        http_start(call->exchange, HTTP_STATUS_OK, 0);
    }
    http_add_trailer(call->exchange, "x-end", "whole");
    finish(call);
}

static void send_blocks(void *context)
{
    static const uint8_t block[BLOCK_SIZE];
    struct call *call = context;
    while (call->blocks_left > 0) {
        call->blocks_left--;
        if (!http_write(call->exchange, BYTES_OF(block, sizeof(block)))) {
            return;
        }
    }
    finish(call);
}

static void serve_large(struct call *call)
{
    static const struct http_handler handler = {.on_drain = send_blocks, .on_gone = finish};
    call->blocks_left = has_sent_large ? 0 : LARGE_BLOCKS;
    has_sent_large = true;
    http_set_handler(call->exchange, &handler, call);
    http_start(call->exchange, HTTP_STATUS_OK, HTTP_STREAMED);
    send_blocks(call);
}

static void on_message(void *context, struct bytes bytes, bool is_binary)
{
    struct call *call = context;
    assert(bytes.size <= SERVICE_MESSAGE_MAX);
    if (same_bytes(bytes, bytes_of_text("close"))) {
        finish(call);
    } else if (same_bytes(bytes, bytes_of_text("hold")) ||
               !websocket_send(call->socket, bytes, is_binary)) {
        websocket_pause(call->socket);
    }
}

static void serve_websocket(struct call *call)
{
    static const struct websocket_handler handler = {on_message, resume, finish};
    struct websocket_options options = {
        .subprotocol = http_header(http_request_of(call->exchange), "sec-websocket-protocol"),
        .max_message_size = SERVICE_MESSAGE_MAX,
        .handler = &handler,
        .context = call,
    };
    struct error err;
    call->socket = websocket_accept(call->exchange, &options, &err);
    if (call->socket == NULL) {
        http_start(call->exchange, HTTP_STATUS_BAD_REQUEST, 0);
        finish(call);
    }
}

static void serve_echo(struct call *call, bool upgrades)
{
    call->echoes = true;
    call->is_upgraded = upgrades && http_request_of(call->exchange)->wants_upgrade;
    http_resume(call->exchange);
    if (call->is_upgraded) {
        http_upgrade(call->exchange);
    } else {
        http_start(call->exchange, HTTP_STATUS_OK, HTTP_STREAMED);
    }
}

void service_release(void)
{
    struct call *call;
    TAILQ_FOREACH(call, &calls, link) {
        resume(call);
    }
}

/* Owners put these in logs, and proxies in requests of their own. */
static void check_request(const struct http_request *request)
{
    assert(header_is_token(bytes_of_text(request->method)));
    assert(request->path[0] == '/' && strchr(request->path, '?') == NULL);
    assert(strpbrk(request->target, " \r\n") == NULL);
    assert(header_is_value(bytes_of_text(request->host)));
    assert(request->content_length >= HTTP_STREAMED);
    assert(request->header_count <= HTTP_HEADER_COUNT_MAX);
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        assert(header_is_token(bytes_of_text(header->name)));
        assert(strpbrk(header->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == NULL);
        assert(header_is_value(bytes_of_text(header->value)));
    }
}

static void on_request(void *context, struct http_exchange *exchange)
{
    static const struct http_handler handler = {on_body, on_body_end, resume, finish};
    const struct http_request *request = http_request_of(exchange);
    check_request(request);
    struct call *call = NEW(struct call);
    call->exchange = exchange;
    TAILQ_INSERT_TAIL(&calls, call, link);
    http_set_handler(exchange, &handler, call);
    http_add_header(exchange, "x-query", request->query);
    switch (request->path[1]) {
    case 'c':
        http_resume(exchange);
        break;
    case 'e':
    case 'u':
        serve_echo(call, request->path[1] == 'u');
        break;
    case 'h':
        break;
    case 'r':
        service_release();
        break;
    case 'l':
        serve_large(call);
        break;
    case 's':
        http_start(exchange, HTTP_STATUS_OK, BLOCK_SIZE);
        http_write(exchange, bytes_of_text(request->query));
        finish(call);
        break;
    case 'a':
        http_abort(exchange);
        forget(call);
        break;
    case 'd':
        http_dismiss(exchange);
        break;
    case 'w':
        serve_websocket(call);
        break;
    default:
        http_start(exchange, HTTP_STATUS_NO_CONTENT, 0);
        finish(call);
    }
}

static void describe_refusal(const struct error *err, struct buffer *json)
{
    buffer_append_text(json, err->message);
}

static void on_closed(void *context, const char *tls_failure)
{
    is_connected = false;
}

void service_open(struct peer *client, bool is_proxy)
{
    is_connected = true;
    has_sent_large = false;
    http_adopt(&(struct http_adoption){
        .fd = peer_open(client),
        .options.on_request = on_request,
        .options.describe_refusal = describe_refusal,
        .options.is_proxy = is_proxy,
        .options.limits.head_timeout_ms = NEVER_MS,
        .options.limits.body_timeout_ms = NEVER_MS,
        .options.limits.idle_timeout_ms = NEVER_MS,
        .on_closed = on_closed,
    });
}

void service_close(struct peer *client)
{
    peer_leave(client);
    service_release(); /* a paused WebSocket hears of the end only after its messages */
    settle_loop();
    assert(!is_connected);
    assert(TAILQ_EMPTY(&calls));
}
