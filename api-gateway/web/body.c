#include "body.h"

#include <string.h>

#include "claims.h"
#include "json.h"
#include "router.h"

enum {
    /* A value of three bytes takes jansson some 200 to hold, and time to match. */
    JSON_VALUES_MAX = 1000000,
    JSON_VALUE_COST = 200,
};

static size_t limit_of(const struct request *request)
{
    return request->route->body_limit > 0 ? request->route->body_limit : BODY_LIMIT_DEFAULT;
}

static void refuse_too_large(struct request *request)
{
    request_refuse(request, ERR_TOO_LARGE, "the body is larger than %zu bytes", limit_of(request));
}

/* Past this, a real no longer tells neighbouring integers apart. */
static const double exact_real_max = 0x1p53;

/* JSON has one kind of number, and some clients write 7 as 7.0 or 7e0. Returns a new reference to
 * the integer for such a value, and otherwise NULL, having replaced those inside it. The parser has
 * bounded the depth. */
static json_t *make_integers(json_t *value)
{
    double real = json_real_value(value);
    if (json_is_real(value) && real >= -exact_real_max && real <= exact_real_max &&
        real == (double)(json_int_t)real) {
        return json_integer((json_int_t)real);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *integer = make_integers(json_array_get(value, i));
        if (integer != NULL) {
            json_array_set_new(value, i, integer);
        }
    }
    for (void *at = json_object_iter(value); at != NULL; at = json_object_iter_next(value, at)) {
        json_t *integer = make_integers(json_object_iter_value(at));
        if (integer != NULL) {
            json_object_iter_set_new(value, at, integer);
        }
    }
    return NULL;
}

static json_t *load_object(struct bytes text, struct error *err)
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
        char *quotation = strstr(problem.text, " near '");
        if (quotation != NULL && json_error_code(&problem) != json_error_duplicate_key) {
            *quotation = '\0'; /* it may be of a secret */
        }
        error_set(err, ERR_INVALID, "the body is not valid JSON: %s, at line %d, column %d",
                  problem.text, problem.line, problem.column);
        return NULL;
    }
    if (!json_is_object(value)) {
        error_set(err, ERR_INVALID, "the body must be a JSON object");
        return NULL;
    }
    make_integers(value);
    return json_incref(value);
}

static bool check_value_count(size_t count, struct error *err)
{
    return count <= JSON_VALUES_MAX ||
           error_set(err, ERR_TOO_LARGE, "the body has more than %d JSON values", JSON_VALUES_MAX);
}

json_t *body_parse_object(struct bytes text, struct error *err)
{
    return check_value_count(json_count_values(text), err) ? load_object(text, err) : NULL;
}

bool body_parse(struct request *request, struct bytes text, struct error *err)
{
    size_t count = json_count_values(text);
    if (check_value_count(count, err) &&
        request_claim_memory(request, count * JSON_VALUE_COST, err)) {
        request->json = load_object(text, err);
    }
    buffer_free(&request->body);
    return request->json != NULL;
}

static void complete(struct request *request)
{
    struct error err;
    if (request->route->body == BODY_JSON &&
        !body_parse(request, buffer_bytes(&request->body), &err)) {
        request_fail(request, &err);
    } else {
        request->next(request);
    }
}

static void on_body(void *context, struct bytes bytes)
{
    struct request *request = context;
    struct error err;
    if (request->body.size + bytes.size > limit_of(request)) {
        refuse_too_large(request);
    } else if (request_claim_memory(request, bytes.size, &err)) {
        buffer_append(&request->body, bytes);
    } else {
        request_fail(request, &err);
    }
}

static void on_body_end(void *context)
{
    struct request *request = context;
    http_set_handler(request->exchange, NULL, NULL);
    complete(request);
}

static void on_gone(void *request)
{
    request_abort(request);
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
        http_set_handler(request->exchange, &handler, request);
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
