#include "body.h"

#include <string.h>

#include "router.h"

enum {
    /* Over all requests, so that many large bodies at once cannot exhaust memory. */
    HELD_BYTES_MAX = 512 * MIB,
};

static size_t held_bytes;

struct reading {
    struct request *request;
    size_t size;
};

static size_t limit_of(const struct request *request)
{
    return request->route->body_limit > 0 ? request->route->body_limit : BODY_LIMIT_DEFAULT;
}

static void refuse_too_large(struct request *request)
{
    request_refuse(request, ERR_TOO_LARGE, "the body is larger than %zu bytes", limit_of(request));
}

json_t *body_parse_object(struct bytes text, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (text.size == 0) {
        return json_object();
    }
    size_t mark_size = strlen(byte_order_mark);
    if (text.size > mark_size && memcmp(text.data, byte_order_mark, mark_size) == 0) {
        text = bytes_after(text, mark_size);
    }
    /* NUL is let through so that the field's reader can say where it is. */
    json_error_t problem;
    json_auto_t *value =
        json_loadb((const char *)text.data, text.size,
                   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (value == NULL) {
        error_set(err, ERR_INVALID, "the body is not valid JSON: %s, at line %d, column %d",
                  problem.text, problem.line, problem.column);
        return NULL;
    }
    if (!json_is_object(value)) {
        error_set(err, ERR_INVALID, "the body must be a JSON object");
        return NULL;
    }
    return json_incref(value);
}

static bool parse(struct request *request, struct error *err)
{
    request->json = body_parse_object(buffer_bytes(&request->body), err);
    buffer_free(&request->body);
    return request->json != NULL;
}

static void complete(struct request *request)
{
    struct error err;
    if (request->route->body == BODY_JSON && !parse(request, &err)) {
        request_fail(request, &err);
    } else {
        request->next(request);
    }
}

static void on_body(void *context, struct bytes bytes)
{
    struct reading *reading = context;
    if (reading->size + bytes.size > limit_of(reading->request)) {
        refuse_too_large(reading->request);
    } else if (held_bytes + bytes.size > HELD_BYTES_MAX) {
        request_refuse(reading->request, ERR_UNAVAILABLE, "too many large requests are under way");
    } else {
        held_bytes += bytes.size;
        reading->size += bytes.size;
        buffer_append(&reading->request->body, bytes);
    }
}

static void on_body_end(void *context)
{
    static const struct http_handler deaf = {0};
    struct reading *reading = context;
    http_set_handler(reading->request->exchange, &deaf, NULL);
    complete(reading->request);
}

static void on_gone(void *context)
{
    struct reading *reading = context;
    request_abort(reading->request);
}

static void release(void *context)
{
    AUTO_FREE struct reading *reading = context;
    held_bytes -= reading->size;
}

void body_read_bytes(struct request *request, step_fn next)
{
    static const struct http_handler handler = {
        .on_body = on_body,
        .on_body_end = on_body_end,
        .on_gone = on_gone,
    };
    request->next = next;
    if (request->http->content_length == 0) {
        complete(request);
    } else if (request->http->content_length > (int64_t)limit_of(request)) {
        refuse_too_large(request);
    } else {
        struct reading *reading = NEW(struct reading);
        reading->request = request;
        request_defer(request, release, reading);
        http_set_handler(request->exchange, &handler, reading);
        http_resume(request->exchange);
    }
}

void body_read(struct request *request, step_fn next)
{
    if (request->route->body == BODY_STREAMED) {
        next(request);
    } else {
        body_read_bytes(request, next);
    }
}
