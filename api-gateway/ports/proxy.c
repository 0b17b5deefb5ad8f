/*   AWAITING ──a final status──▶ RESPONDING ──the body's end──▶ finished
 *       └──101──▶ TUNNELING ──the guest's end──▶ finished
 *
 * The client's body is read only once the guest's port has answered, so a closed port is reported
 * before an upload begins. Its end is not passed on as EOF, which many servers take for a client
 * that has left. */
#include "proxy.h"

#include "common/core/text.h"
#include "common/http/client.h"
#include "rewrite.h"

enum phase {
    AWAITING,
    RESPONDING,
    TUNNELING,
};

struct proxy {
    struct request *request;
    struct proxy_options options;
    struct stream *stream;
    struct http_client client;
    enum phase phase;
    struct buffer output; /* for the guest; empty between callbacks */
};

static void release(void *context)
{
    struct proxy *proxy = context;
    struct error done;
    error_set(&done, ERR_CANCELED, "the proxied request is over");
    stream_close(proxy->stream, &done);
    http_client_free(&proxy->client);
    buffer_free(&proxy->output);
    free(proxy);
}

static void fail(struct proxy *proxy, const struct error *err)
{
    if (proxy->phase == AWAITING) {
        request_fail(proxy->request, err);
    } else {
        request_abort(proxy->request);
    }
}

static void fail_upstream(struct proxy *proxy, const struct error *cause)
{
    struct error err;
    error_set(&err, ERR_UPSTREAM, "no whole HTTP answer came from port %u: %s", proxy->options.port,
              cause->message);
    fail(proxy, &err);
}

/* ---- From the client ---- */

static void send_to_guest(struct proxy *proxy)
{
    if (!stream_send_data(proxy->stream, buffer_bytes(&proxy->output))) {
        http_pause(proxy->request->exchange);
    }
    buffer_consume(&proxy->output, proxy->output.size);
}

static void on_body(void *context, struct bytes bytes)
{
    struct proxy *proxy = context;
    http_client_write(&proxy->client, bytes, &proxy->output);
    send_to_guest(proxy);
}

static void on_body_end(void *context)
{
    struct proxy *proxy = context;
    if (proxy->phase == TUNNELING) {
        stream_send(proxy->stream, PART_EOF, NO_BYTES);
    } else {
        http_client_finish(&proxy->client, &proxy->output);
        send_to_guest(proxy);
    }
}

static void on_client_drain(void *context)
{
    struct proxy *proxy = context;
    stream_resume(proxy->stream);
}

static void on_client_gone(void *context)
{
    struct proxy *proxy = context;
    request_abort(proxy->request);
}

/* ---- From the guest ---- */

static void begin_response(struct proxy *proxy)
{
    const struct http_head *head = &proxy->client.reader.head;
    struct http_exchange *exchange = proxy->request->exchange;
    struct header_list headers = {0};
    rewrite_response(proxy->request->http, &proxy->options, head, &headers);
    for (size_t i = 0; i < headers.count; i++) {
        http_add_header(exchange, headers.items[i].name, headers.items[i].value);
    }
    header_list_free(&headers);
    if (head->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        proxy->phase = TUNNELING;
        http_upgrade(exchange);
        http_resume(exchange);
    } else {
        proxy->phase = RESPONDING;
        http_start(exchange, head->status, head->content_length);
    }
}

static void on_guest_bytes(struct proxy *proxy, struct bytes bytes)
{
    for (;;) {
        struct bytes body = NO_BYTES;
        struct error err;
        switch (http_client_read(&proxy->client, &bytes, &body, &err)) {
        case HTTP_EVENT_NEED_MORE:
            return;
        case HTTP_EVENT_HEAD:
            begin_response(proxy);
            break;
        case HTTP_EVENT_BODY:
            if (!http_write(proxy->request->exchange, body)) {
                stream_pause(proxy->stream);
            }
            break;
        case HTTP_EVENT_END:
            request_finish(proxy->request);
            return;
        case HTTP_EVENT_FAILED:
            fail_upstream(proxy, &err);
            return;
        }
    }
}

static void on_guest_eof(struct proxy *proxy)
{
    struct error err;
    if (http_client_on_closed(&proxy->client, &err)) {
        request_finish(proxy->request);
    } else {
        fail_upstream(proxy, &err);
    }
}

static void on_guest_end(void *context, const struct error *err)
{
    struct error reset;
    if (err != NULL) {
        fail(context, err);
    } else {
        error_set(&reset, ERR_UPSTREAM, "the connection was reset");
        fail_upstream(context, &reset);
    }
}

static void on_guest_drain(void *context)
{
    struct proxy *proxy = context;
    /* An upgrade has no body, and what follows its head waits for the 101. */
    if (proxy->phase != AWAITING || rewrite_upgrade(proxy->request->http) == NULL) {
        http_resume(proxy->request->exchange);
    }
}

static void on_guest_part(void *context, const struct part *part)
{
    struct proxy *proxy = context;
    if (part->kind == PART_ACK && stream_is_writable(proxy->stream)) {
        on_guest_drain(proxy);
    } else if (part->kind == PART_DATA) {
        on_guest_bytes(proxy, part->bytes);
    } else if (part->kind == PART_EOF) {
        on_guest_eof(proxy);
    }
}

static bool write_head(struct proxy *proxy, struct error *err)
{
    const struct http_request *http = proxy->request->http;
    const struct proxy_options *options = &proxy->options;
    struct header_list headers = {0};
    rewrite_request(http, options, &headers);
    AUTO_FREE char *target =
        text_format("%s%s%s", options->path != NULL ? options->path : http->path,
                    text_is_empty(http->query) ? "" : "?", http->query);
    const struct http_client_request head = {
        .method = http->method,
        .target = target,
        .host = text_is_empty(options->host) ? http->host : options->host,
        .headers = headers.items,
        .header_count = headers.count,
        .content_length = http->content_length,
        .upgrade = rewrite_upgrade(http),
    };
    bool succeeded = http_client_start(&proxy->client, &head, &proxy->output, err);
    header_list_free(&headers);
    return succeeded;
}

void proxy_forward(struct request *request, const struct proxy_options *options)
{
    static const struct http_handler client = {on_body, on_body_end, on_client_drain,
                                               on_client_gone};
    static const struct stream_handler guest = {on_guest_part, on_guest_drain, on_guest_end};

    struct proxy *proxy = NEW(struct proxy);
    proxy->request = request;
    proxy->options = *options;
    request_defer(request, release, proxy);
    struct error err;
    if (!write_head(proxy, &err)) {
        request_fail(request, &err);
        return;
    }
    proxy->stream =
        guest_open(request->guest, METHOD_CONNECT, &(struct connect_request){options->port});
    stream_set_handler(proxy->stream, &guest, proxy);
    http_set_handler(request->exchange, &client, proxy);
    send_to_guest(proxy);
}
