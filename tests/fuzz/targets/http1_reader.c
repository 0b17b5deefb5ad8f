/* HTTP/1 messages, read as requests and as responses. They mean the same however they are split,
 * and a request that a proxy writes out again is read as that one request and no other. */
#include <inttypes.h>

#include "common/http/client.h"
#include "fuzz.h"

static void list_headers(const struct header_list *headers, struct buffer *account)
{
    for (size_t i = 0; i < headers->count; i++) {
        buffer_printf(account, "%s: %s\n", headers->items[i].name, headers->items[i].value);
    }
}

static void check_forwarding(const struct http_head *head, struct bytes body)
{
    struct http_client_request request = {
        .method = head->method,
        .target = head->target,
        .host = "origin.example",
        .headers = head->headers.items,
        .header_count = head->headers.count,
        .content_length = head->content_length,
    };
    struct http_client client = {0};
    AUTO_BUFFER sent = {0};
    struct error err;
    if (!http_client_start(&client, &request, &sent, &err)) {
        http_client_free(&client);
        return;
    }
    http_client_write(&client, body, &sent);
    http_client_finish(&client, &sent);
    http_client_free(&client);

    struct http_reader origin = {.direction = HTTP_REQUESTS};
    struct bytes rest = buffer_bytes(&sent);
    struct bytes data;
    enum http_event event = http_reader_next(&origin, &rest, &data, &err);
    if (event == HTTP_EVENT_FAILED && err.code == ERR_TOO_LARGE) {
        http_reader_free(&origin); /* the proxy's own headers have taken it past a limit */
        return;
    }
    assert(event == HTTP_EVENT_HEAD);
    assert(text_equal(origin.head.method, head->method));
    assert(text_equal(origin.head.target, head->target));
    while ((event = http_reader_next(&origin, &rest, &data, &err)) == HTTP_EVENT_BODY) {
        assert(same_bytes(data, take_bytes(&body, data.size)));
    }
    assert(event == HTTP_EVENT_END && body.size == 0 && rest.size == 0);
    http_reader_free(&origin);
}

/* False once the reader has failed. */
static bool read_piece(struct http_reader *reader, struct bytes piece, struct buffer *body,
                       struct buffer *account)
{
    const struct http_head *head = &reader->head;
    for (;;) {
        struct bytes data;
        struct error err;
        switch (http_reader_next(reader, &piece, &data, &err)) {
        case HTTP_EVENT_NEED_MORE:
            assert(piece.size == 0);
            return true;
        case HTTP_EVENT_HEAD:
            buffer_printf(account, "%d %" PRId64 " %d\n", head->status, head->content_length,
                          head->keep_alive);
            list_headers(&head->headers, account);
            buffer_free(body);
            break;
        case HTTP_EVENT_BODY:
            buffer_append(account, data);
            buffer_append(body, data);
            break;
        case HTTP_EVENT_END:
            buffer_append_text(account, "end\n");
            list_headers(&reader->trailers, account);
            if (reader->direction == HTTP_REQUESTS) {
                check_forwarding(head, buffer_bytes(body));
            }
            break;
        case HTTP_EVENT_FAILED:
            /* Of a head that is both too large and malformed, either fault may be met first. */
            buffer_append_text(account, "failed");
            return false;
        }
    }
}

static void read_messages(void *context, struct cutter *pieces, struct buffer *account)
{
    struct http_reader reader = {.direction = *(enum http_direction *)context};
    AUTO_BUFFER body = {0};
    bool is_sound = true;
    for (struct bytes piece; is_sound && cutter_next(pieces, &piece);) {
        is_sound = read_piece(&reader, piece, &body, account);
    }
    http_reader_free(&reader);
}

void fuzz_one(struct bytes input)
{
    bool is_response = input.size > 1 && input.data[0] == 'H' && input.data[1] == 'T';
    enum http_direction direction = is_response ? HTTP_RESPONSES : HTTP_REQUESTS;
    check_any_split(input, read_messages, &direction);
}
