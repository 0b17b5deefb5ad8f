#include "reply.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "wide_range.h"

enum {
    BLOCK_SIZE = 64 * KIB,
    /* A stream that falls silent in mid-line may be waiting for the guest's answer. */
    HELD_BACK_MS_MAX = 1000,
};

/* They describe the body as the origin sent it. */
static const char *const HEADERS_OF_THE_BYTES[] = {
    "content-digest", "content-encoding", "content-md5", "content-range", NULL,
};

static void write_out(struct reply *reply, struct bytes bytes)
{
    size_t cut = MIN(bytes.size, reply->margin);
    reply->margin -= cut;
    bytes = bytes_after(bytes, cut);
    bytes.size = MIN(bytes.size, reply->limit - reply->size);
    reply->size += bytes.size;
    if (bytes.size > 0 && !http_write(reply->exchange, bytes)) {
        reply->is_blocked = true;
    }
}

static void release_held(void *context)
{
    struct reply *reply = context;
    write_out(reply, mask_release(&reply->mask));
}

static void deliver(struct reply *reply, struct bytes block)
{
    while (block.size > 0) {
        struct bytes piece = NO_BYTES;
        bool ends_message = borders_take(&reply->borders, &block, &piece);
        write_out(reply, mask_feed(&reply->mask, piece));
        if (ends_message) {
            release_held(reply);
        }
    }
}

static enum framing framing_of(const struct http_head *head)
{
    const char *type = header_list_get(&head->headers, "content-type");
    if (head->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        return FRAMING_WEBSOCKET;
    }
    bool is_grpc = text_after(type, "application/grpc") != NULL &&
                   text_after(type, "application/grpc-web-text") == NULL;
    return is_grpc || text_after(type, "application/connect+") != NULL ? FRAMING_GRPC
                                                                       : FRAMING_NONE;
}

static bool choose_decoder(struct reply *reply, const struct http_head *head, struct error *err)
{
    const char *coding = header_list_get(&head->headers, "content-encoding");
    bool is_single = header_list_count(&head->headers, "content-encoding") == 1;
    if (coding == NULL ||
        (is_single && (coding[0] == '\0' || strcasecmp(coding, "identity") == 0))) {
        return true;
    }
    if (!is_single || strcasecmp(coding, "gzip") != 0 ||
        head->status == HTTP_STATUS_PARTIAL_CONTENT) {
        return error_set(
            err, ERR_UPSTREAM,
            "its reply has a Content-Encoding that was not asked for, in which secrets "
            "cannot be masked");
    }
    reply->gzip = gzip_reader_new();
    return true;
}

/* `part` is left alone unless the range was widened. */
static bool prepare_masking(struct reply *reply, const struct http_call *call,
                            struct http_range *part, struct error *err)
{
    const struct http_head *head = &call->head;
    const struct http_request *asked = http_request_of(reply->exchange);
    const char *range = http_header(asked, "range");
    bool has_body = http_status_has_body(head->status) && head->content_length != 0 &&
                    !text_equal(asked->method, "HEAD");
    if (has_body && !choose_decoder(reply, head, err)) {
        return false;
    }
    if (head->status == HTTP_STATUS_PARTIAL_CONTENT && range != NULL) {
        if (!wide_range_narrow(range, header_list_get(&head->headers, "content-range"), part,
                               err)) {
            return false;
        }
        reply->margin = part->offset;
        reply->limit = part->length;
    }
    reply->borders.framing = framing_of(head);
    const char *type = header_list_get(&head->headers, "content-type");
    if (head->content_length == HTTP_STREAMED && text_after(type, "text/event-stream") == NULL) {
        reply->silence = timer_new(release_held, reply);
    }
    return true;
}

typedef void (*add_field_fn)(struct http_exchange *exchange, const char *name, const char *value);

static void add_masked(struct reply *reply, const struct http_header *field, add_field_fn add)
{
    AUTO_FREE char *name = mask_text(&reply->mask, field->name);
    AUTO_FREE char *value = mask_text(&reply->mask, field->value);
    add(reply->exchange, name, value);
}

static void copy_headers(struct reply *reply, const struct header_list *headers, bool is_reshaped)
{
    for (size_t i = 0; i < headers->count; i++) {
        const char *name = headers->items[i].name;
        /* Alt-Svc offers HTTP/3, which a client would wait for in vain. */
        if (http_is_forwardable(headers->items, headers->count, name) &&
            !text_equal(name, "alt-svc") &&
            !(is_reshaped && text_is_one_of(name, HEADERS_OF_THE_BYTES))) {
            add_masked(reply, &headers->items[i], http_add_header);
        }
    }
}

static bool send_head(struct reply *reply, const struct http_call *call, struct error *err)
{
    const struct http_head *head = &call->head;
    bool is_upgrade = head->status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (is_upgrade && !header_list_has_token(&head->headers, "upgrade", "websocket")) {
        return error_set(err, ERR_UPSTREAM, "it switches to another protocol than WebSocket");
    }
    struct http_range part = {0};
    reply->limit = UINT64_MAX;
    if (reply->mask.count > 0 && !prepare_masking(reply, call, &part, err)) {
        return false;
    }
    copy_headers(reply, &head->headers, reply->gzip != NULL || part.status != 0);
    if (is_upgrade) {
        http_upgrade(reply->exchange);
    } else if (part.status != 0) {
        http_add_header(reply->exchange, "content-range", part.content_range);
        http_start(reply->exchange, part.status, (int64_t)part.length);
    } else {
        http_start(reply->exchange, head->status,
                   reply->gzip != NULL ? HTTP_STREAMED : head->content_length);
    }
    return true;
}

/* Until the guest has no room, or the call no more. */
static bool send_body(struct reply *reply, struct http_call *call, struct error *err)
{
    while (!reply->is_blocked) {
        struct bytes unread = buffer_bytes(&call->body);
        struct bytes block = BYTES_OF(unread.data, MIN(unread.size, BLOCK_SIZE));
        if (reply->gzip == NULL) {
            unread = bytes_after(unread, block.size);
        } else if (!gzip_read(reply->gzip, &unread, &block, err)) {
            return false;
        }
        deliver(reply, block);
        http_call_consume(call, call->body.size - unread.size);
        if (block.size == 0) {
            break;
        }
    }
    return true;
}

enum reply_state reply_advance(struct reply *reply, struct http_call *call, struct error *err)
{
    if ((http_status_of(reply->exchange) == 0 && !send_head(reply, call, err)) ||
        !send_body(reply, call, err)) {
        return REPLY_FAILED;
    }
    if (reply->silence != NULL) {
        timer_stop(reply->silence);
    }
    if (reply->is_blocked) {
        return REPLY_GOES_ON;
    }
    if (call->has_failed) {
        *err = call->err;
        return REPLY_FAILED;
    }
    if (!call->has_ended) {
        if (reply->silence != NULL && mask_is_holding(&reply->mask)) {
            timer_start(reply->silence, HELD_BACK_MS_MAX);
        }
        return REPLY_GOES_ON;
    }
    if (reply->gzip != NULL && !gzip_finish(reply->gzip, err)) {
        return REPLY_FAILED;
    }
    release_held(reply);
    for (size_t i = 0; i < call->trailers.count; i++) {
        add_masked(reply, &call->trailers.items[i], http_add_trailer);
    }
    return REPLY_IS_WHOLE;
}

void reply_free(struct reply *reply)
{
    mask_free(&reply->mask);
    gzip_reader_free(reply->gzip);
    timer_free(reply->silence);
}
