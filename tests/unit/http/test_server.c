/* A server over common/http, for tests/system/test_http*.py.
 *
 * Its one argument is a query that holds its options: "listen=127.0.0.1:0&head_timeout_ms=500".
 * It prints its port, and on SIGTERM exits, which under ASan checks for leaks. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <uv.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "common/http/websocket.h"

enum {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    BLOCK_SIZE = 64 * KIB,
    MESSAGE_SIZE_MAX = MIB,
    CLOSE_NORMAL = 1000,
};

struct call {
    TAILQ_ENTRY(call) link;
    struct http_exchange *exchange;
    struct websocket *socket;
    struct url_query query;
    uint64_t count; /* of bytes received, or left to send */
    bool is_held;
};

static TAILQ_HEAD(, call) calls = TAILQ_HEAD_INITIALIZER(calls);

static uint64_t number(const struct url_query *query, const char *name, uint64_t fallback)
{
    const char *text = url_query_get(query, name);
    uint64_t value = 0;
    return text != NULL && text_to_number(text, UINT64_MAX, &value) ? value : fallback;
}

static void end_call(void *context)
{
    struct call *call = context;
    if (call->socket != NULL) {
        websocket_close(call->socket, CLOSE_NORMAL);
    } else if (url_query_get(&call->query, "abort") != NULL) {
        http_abort(call->exchange);
    } else {
        http_finish(call->exchange);
    }
    TAILQ_REMOVE(&calls, call, link);
    url_query_free(&call->query);
    free(call);
}

static void answer(struct call *call, int status, const char *text)
{
    struct bytes body = bytes_of_text(text);
    http_start(call->exchange, status, (int64_t)body.size);
    http_write(call->exchange, body);
    end_call(call);
}

static void answer_number(struct call *call, uint64_t value)
{
    AUTO_FREE char *text = text_format("%" PRIu64, value);
    answer(call, STATUS_OK, text);
}

/* Answers with what it understood, and never reads the body. */
static void serve_describe(struct call *call)
{
    const struct http_request *request = http_request_of(call->exchange);
    AUTO_BUFFER text = {0};
    buffer_printf(&text, "method=%s\npath=%s\nquery=%s\nauthority=%s\npeer=%s\nsecure=%d\n",
                  request->method, request->path, request->query, request->host, request->peer,
                  request->secure);
    buffer_printf(&text, "length=%" PRId64 "\n", request->content_length);
    for (size_t i = 0; i < request->header_count; i++) {
        buffer_printf(&text, "%s=%s\n", request->headers[i].name, request->headers[i].value);
    }
    if (url_query_get(&call->query, "name") != NULL) {
        http_add_header(call->exchange, url_query_get(&call->query, "name"),
                        url_query_get(&call->query, "value"));
    }
    answer(call, (int)number(&call->query, "status", STATUS_OK), buffer_text(&text));
}

static void echo_bytes(void *context, struct bytes bytes)
{
    struct call *call = context;
    if (!http_write(call->exchange, bytes)) {
        http_pause(call->exchange);
    }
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

static void serve_echo(struct call *call)
{
    static const struct http_handler handler = {echo_bytes, end_call, resume, end_call};
    http_set_handler(call->exchange, &handler, call);
    http_resume(call->exchange);
    if (http_request_of(call->exchange)->wants_upgrade) {
        http_upgrade(call->exchange);
    } else {
        http_start(call->exchange, STATUS_OK, HTTP_STREAMED);
    }
}

static void count_bytes(void *context, struct bytes bytes)
{
    struct call *call = context;
    call->count += bytes.size;
}

static void answer_count(void *context)
{
    struct call *call = context;
    answer_number(call, call->count);
}

static const struct http_handler COUNTER = {count_bytes, answer_count, NULL, end_call};

static void serve_count(struct call *call)
{
    http_set_handler(call->exchange, &COUNTER, call);
    http_resume(call->exchange);
}

/* Like /count, but paused until /release. */
static void serve_hold(struct call *call)
{
    call->is_held = true;
    http_set_handler(call->exchange, &COUNTER, call);
}

static void serve_release(struct call *call)
{
    struct call *other;
    TAILQ_FOREACH(other, &calls, link) {
        if (other->is_held) {
            resume(other);
        }
    }
    answer(call, STATUS_OK, "");
}

/* How many other calls are open. */
static void serve_calls(struct call *call)
{
    uint64_t count = 0;
    struct call *other;
    TAILQ_FOREACH(other, &calls, link) {
        count += other != call;
    }
    answer_number(call, count);
}

static void send_zeroes(void *context)
{
    static const uint8_t block[BLOCK_SIZE];
    struct call *call = context;
    while (call->count > 0) {
        size_t size = MIN(call->count, sizeof(block));
        call->count -= size;
        if (!http_write(call->exchange, BYTES_OF(block, size))) {
            return;
        }
    }
    if (url_query_get(&call->query, "stay") == NULL) {
        end_call(call);
    }
}

/* Sends `size` bytes, declaring `length` if that is given. Then it ends, unless told to `stay`. */
static void serve_zeroes(struct call *call)
{
    static const struct http_handler handler = {.on_drain = send_zeroes, .on_gone = end_call};
    call->count = number(&call->query, "size", 0);
    http_set_handler(call->exchange, &handler, call);
    http_start(call->exchange, STATUS_OK,
               (int64_t)number(&call->query, "length", (uint64_t)HTTP_STREAMED));
    send_zeroes(call);
}

static void echo_message(void *context, struct bytes bytes, bool is_binary)
{
    struct call *call = context;
    AUTO_FREE char *order = is_binary ? NULL : text_of_bytes(bytes);
    if (text_equal(order, "close")) {
        end_call(call);
    } else if (text_equal(order, "hold")) {
        call->is_held = true;
        websocket_pause(call->socket);
    } else if (!websocket_send(call->socket, bytes, is_binary)) {
        websocket_pause(call->socket);
    }
}

static void serve_websocket(struct call *call)
{
    static const struct websocket_handler handler = {echo_message, resume, end_call};
    struct websocket_options options = {url_query_get(&call->query, "subprotocol"),
                                        MESSAGE_SIZE_MAX, &handler, call};
    struct error err;
    call->socket = websocket_accept(call->exchange, &options, &err);
    if (call->socket == NULL) {
        answer(call, STATUS_BAD_REQUEST, err.message);
    }
}

static void on_request(void *context, struct http_exchange *exchange)
{
    static const struct {
        const char *path;
        void (*serve)(struct call *call);
    } routes[] = {
        {"/calls", serve_calls},         {"/count", serve_count},     {"/echo", serve_echo},
        {"/hold", serve_hold},           {"/release", serve_release}, {"/zeroes", serve_zeroes},
        {"/websocket", serve_websocket},
    };
    const struct http_request *request = http_request_of(exchange);
    struct call *call = NEW(struct call);
    call->exchange = exchange;
    TAILQ_INSERT_TAIL(&calls, call, link);
    struct error err;
    if (!url_query_parse(request->query, &call->query, &err)) {
        answer(call, STATUS_BAD_REQUEST, err.message);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        if (text_equal(routes[i].path, request->path)) {
            routes[i].serve(call);
            return;
        }
    }
    serve_describe(call);
}

static void describe_refusal(const struct error *err, struct buffer *json)
{
    buffer_printf(json, "{\"message\":\"%s\"}", err->message);
}

static struct http_server *open_server(const char *argument, struct error *err)
{
    struct url_query settings = {0};
    if (!url_query_parse(argument, &settings, err)) {
        return NULL;
    }
    struct http_server_options options = {
        .listen = url_query_get(&settings, "listen"),
        .on_request = on_request,
        .describe_refusal = describe_refusal,
        .tls_certificate = url_query_get(&settings, "certificate"),
        .tls_key = url_query_get(&settings, "key"),
        .limits.head_timeout_ms = number(&settings, "head_timeout_ms", 0),
        .limits.body_timeout_ms = number(&settings, "body_timeout_ms", 0),
        .limits.idle_timeout_ms = number(&settings, "idle_timeout_ms", 0),
        .limits.max_connections = number(&settings, "max_connections", 0),
        .limits.max_held = number(&settings, "max_held", 0),
    };
    struct http_server *server = http_server_open(&options, err);
    url_query_free(&settings);
    return server;
}

static void on_terminate(uv_signal_t *handle, int signal_number)
{
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    static uv_signal_t termination;
    struct error err;
    struct http_server *server = open_server(argv[argc - 1], &err);
    if (server == NULL) {
        fprintf(stderr, "%s\n", err.message);
        return EXIT_FAILURE;
    }
    uv_signal_init(uv_default_loop(), &termination);
    uv_signal_start(&termination, on_terminate, SIGTERM);
    printf("%u\n", http_server_port(server));
    fflush(stdout);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
