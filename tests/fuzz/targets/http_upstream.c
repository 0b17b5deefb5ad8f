/* A server that answers a proxy's calls. The input is a byte of flags, and then what the server
 * sends in HTTP/1, or a script of HTTP/2: see http_peer.h. */
#include "common/http/upstream.h"
#include "http_peer.h"

enum {
    IS_HTTP2 = 1,
    IS_SPLIT = 2,
    ASKS_FOR_HEAD = 4,
    UPLOADS = 8,
    UPGRADES = 16,
    CONSUMES_NOTHING = 32,
    CANCELS = 64,
    CALLS_MAX = 3,
    UPLOAD_SIZE = 100 * KIB, /* more than HTTP/2's first window */
};

struct attempt {
    struct http_call *call;
    int64_t received;
};

static struct {
    uint8_t flags;
    struct http_upstream *upstream;
    struct attempt attempts[CALLS_MAX];
    size_t count;
} proxy;

static bool has(uint8_t flag)
{
    return (proxy.flags & flag) != 0;
}

static void check_headers(const struct header_list *headers)
{
    assert(headers->count <= HTTP_HEADER_COUNT_MAX);
    for (size_t i = 0; i < headers->count; i++) {
        assert(header_is_token(bytes_of_text(headers->items[i].name)));
        assert(header_is_value(bytes_of_text(headers->items[i].value)));
    }
}

static void check_response(const struct attempt *attempt)
{
    const struct http_call *call = attempt->call;
    bool is_upgrade = call->head.status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    assert(is_upgrade ? has(UPGRADES) : call->head.status >= HTTP_STATUS_OK);
    assert(call->head.status <= 599);
    check_headers(&call->head.headers);
    check_headers(&call->trailers);
    int64_t received = attempt->received + (int64_t)call->body.size;
    int64_t declared = call->head.content_length;
    if (is_upgrade) {
        return;
    }
    if (has(ASKS_FOR_HEAD) || !http_status_has_body(call->head.status)) {
        assert(received == 0);
    } else if (declared != HTTP_STREAMED) {
        assert(call->has_ended ? received == declared : received <= declared);
    }
}

static void on_change(void *context)
{
    struct attempt *attempt = context;
    struct http_call *call = attempt->call;
    assert(!call->has_ended || (call->has_head && !call->has_failed));
    assert(call->has_head || call->body.size == 0);
    if (call->has_head) {
        check_response(attempt);
    }
    if (!has(CONSUMES_NOTHING)) {
        attempt->received += (int64_t)call->body.size;
        http_call_consume(call, call->body.size);
    }
    if (call->has_ended || call->has_failed || (call->has_head && has(CANCELS))) {
        http_call_free(TAKE(attempt->call));
    }
}

static void start_calls(void *context)
{
    static const uint8_t upload[UPLOAD_SIZE];
    struct http_client_request request = {
        .method = has(ASKS_FOR_HEAD) ? "HEAD" : "POST",
        .target = "/",
        .host = "origin.example",
        .content_length = has(UPLOADS) ? HTTP_STREAMED : 0,
        .upgrade = has(UPGRADES) && !has(IS_HTTP2) ? "websocket" : NULL,
        .keep_alive = true,
        .wants_trailers = true,
        .expects_continue = has(UPLOADS),
    };
    while (proxy.count < CALLS_MAX && http_upstream_can_call(proxy.upstream)) {
        struct attempt *attempt = &proxy.attempts[proxy.count++];
        struct error err;
        attempt->call = http_call_start(proxy.upstream, &request, on_change, attempt, &err);
        assert(attempt->call != NULL);
        if (has(UPLOADS) && proxy.count == 1) {
            http_call_write(attempt->call, BYTES_OF(upload, sizeof(upload)));
        }
        http_call_finish(attempt->call);
    }
}

static void on_closed(void *context, const struct error *err)
{
    proxy.upstream = NULL;
}

void fuzz_one(struct bytes input)
{
    memset(&proxy, 0, sizeof(proxy));
    proxy.flags = take_byte(&input);
    struct peer server;
    proxy.upstream = http_upstream_open(&(struct http_upstream_options){
        .fd = peer_open(&server),
        .is_plain_http2 = has(IS_HTTP2),
        .on_ready = start_calls,
        .on_closed = on_closed,
    });
    peer_settle(&server);
    if (has(IS_HTTP2)) {
        peer_play_http2(&server, input);
    } else {
        AUTO_CUTTER pieces = cutter_new(input, has(IS_SPLIT));
        peer_send_pieces(&server, &pieces);
    }
    peer_leave(&server);
    buffer_free(&server.heard);
    for (size_t i = 0; i < proxy.count; i++) {
        /* Only an owner that holds a response back can keep its call from ending. */
        assert(proxy.attempts[i].call == NULL || has(CONSUMES_NOTHING));
        http_call_free(proxy.attempts[i].call);
    }
    if (proxy.upstream != NULL) {
        http_upstream_close(proxy.upstream);
    }
    settle_loop();
}
