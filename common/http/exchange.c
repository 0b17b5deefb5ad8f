#include "exchange.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    HALF_CLOSED_GRACE_MS = 1000,
};

static const struct http_handler NO_HANDLER = {0};

static struct http_exchange *make(const char *peer, struct http_head *head,
                                  const struct exchange_driver *driver, void *stream)
{
    struct http_exchange *exchange = NEW(struct http_exchange);
    exchange->driver = driver;
    exchange->stream = stream;
    exchange->handler = &NO_HANDLER;
    exchange->paused = true;
    exchange->peer = text_copy(peer);
    exchange->head = *head;
    exchange->request = (struct http_request){
        .method = head->method,
        .target = head->target,
        .peer = exchange->peer,
        .headers = head->headers.items,
        .header_count = head->headers.count,
        .content_length = head->content_length,
    };
    *head = (struct http_head){0};
    return exchange;
}

struct http_exchange *exchange_new(const struct connection *connection, struct http_head *head,
                                   const struct exchange_driver *driver, void *stream)
{
    struct http_exchange *exchange = make(connection->peer, head, driver, stream);
    exchange->options = &connection->set->options;
    exchange->request.secure = connection->tls != NULL;
    return exchange;
}

static void destroy(void *context)
{
    struct http_exchange *exchange = context;
    http_head_free(&exchange->head);
    header_list_free(&exchange->response.headers);
    header_list_free(&exchange->response.trailers);
    free(exchange->path);
    free(exchange->query);
    free(exchange->host);
    free(exchange->peer);
    free(exchange);
}

/* Deferred, because the callers further up the stack still point to it. */
static void release(struct http_exchange *exchange)
{
    exchange->handler = &NO_HANDLER;
    exchange->driver = NULL;
    task_cancel(&exchange->task);
    task_defer(&exchange->task, destroy, exchange);
}

static bool is_host(const char *text)
{
    for (; *text != '\0'; text++) {
        if (!isalnum((unsigned char)*text) && strchr("-._~:[]%", *text) == NULL) {
            return false;
        }
    }
    return true;
}

/* The target is a path, or a whole URL, whose host then counts in place of the header's. */
static bool read_target(struct http_exchange *exchange, struct error *err)
{
    const struct http_head *head = &exchange->head;
    size_t hosts = header_list_count(&head->headers, "host");
    if (hosts > 1 || (hosts == 0 && !head->is_http_1_0)) {
        return error_set(err, ERR_INVALID, "a request needs exactly one Host header");
    }
    const char *target = head->target == NULL ? "" : head->target;
    const char *authority = text_after(target, exchange->request.secure ? "https://" : "http://");
    if ((authority == NULL && target[0] != '/') || strchr(target, '#') != NULL) {
        return error_set(err, ERR_INVALID, "the request's target is not a path");
    }
    if (authority != NULL) {
        target = authority + strcspn(authority, "/?");
        exchange->host = text_of_bytes(BYTES_OF(authority, (size_t)(target - authority)));
    } else {
        exchange->host = text_copy(hosts == 0 ? "" : header_list_get(&head->headers, "host"));
    }
    size_t path_size = strcspn(target, "?");
    exchange->path = path_size == 0 ? text_copy("/") : text_of_bytes(BYTES_OF(target, path_size));
    exchange->query = text_copy(target + path_size + (target[path_size] == '?'));
    exchange->request.target = target;
    exchange->request.host = exchange->host;
    exchange->request.path = exchange->path;
    exchange->request.query = exchange->query;
    return is_host(exchange->host) || error_set(err, ERR_INVALID, "the Host is malformed");
}

struct http_exchange *exchange_new_inner(const struct http_exchange *outer, struct http_head *head,
                                         const struct exchange_driver *driver, void *stream)
{
    struct http_exchange *exchange = make(outer->peer, head, driver, stream);
    exchange->options = outer->options;
    exchange->request.secure = outer->request.secure;
    struct error err;
    if (!read_target(exchange, &err)) {
        abort(); /* the server's own code wrote the target */
    }
    return exchange;
}

void exchange_dispatch(struct http_exchange *exchange, const struct connection *connection)
{
    const struct http_head *head = &exchange->head;
    const char *expectation = head->is_http_1_0 ? NULL : header_list_get(&head->headers, "expect");
    exchange->awaits_continue = expectation != NULL && head->content_length != 0;
    exchange->request.wants_upgrade =
        !head->is_http_1_0 && head->content_length == 0 &&
        header_list_get(&head->headers, "upgrade") != NULL &&
        header_list_has_token(&head->headers, "connection", "upgrade");

    struct error err;
    if (connection->over_limit) {
        error_set(&err, ERR_UNAVAILABLE, "all of the server's %zu connections are in use",
                  exchange->options->limits.max_connections);
        http_add_header(exchange, "retry-after", "1");
        exchange_refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, &err);
    } else if (!read_target(exchange, &err)) {
        exchange_refuse(exchange, HTTP_STATUS_BAD_REQUEST, &err);
    } else if (expectation != NULL && strcasecmp(expectation, "100-continue") != 0) {
        error_set(&err, ERR_INVALID, "Expect may only be 100-continue");
        exchange_refuse(exchange, HTTP_STATUS_EXPECTATION_FAILED, &err);
    } else {
        exchange->options->on_request(exchange->options->context, exchange);
    }
}

void exchange_refuse(struct http_exchange *exchange, int status, const struct error *err)
{
    http_add_header(exchange, "connection", "close");
    if (exchange->options->on_refused != NULL) {
        exchange->options->on_refused(exchange->options->context, exchange, status, err);
        return;
    }
    AUTO_BUFFER json = {0};
    exchange->options->describe_refusal(err, &json);
    http_add_header(exchange, "content-type", "application/json");
    http_start(exchange, status, (int64_t)json.size);
    http_write(exchange, buffer_bytes(&json));
    http_finish(exchange);
}

bool exchange_wants_body(const struct http_exchange *exchange)
{
    return exchange != NULL && !exchange->paused && !exchange->body_ended;
}

void exchange_give_body(struct http_exchange *exchange, struct bytes bytes)
{
    if (exchange->handler->on_body != NULL) {
        exchange->handler->on_body(exchange->context, bytes);
    }
}

void exchange_end_body(struct http_exchange *exchange)
{
    exchange->body_ended = true;
    if (exchange->handler->on_body_end != NULL) {
        exchange->handler->on_body_end(exchange->context);
    }
}

bool exchange_drain(struct http_exchange *exchange)
{
    bool was_awaited = exchange->awaits_drain;
    exchange->awaits_drain = false;
    if (was_awaited && exchange->handler->on_drain != NULL) {
        exchange->handler->on_drain(exchange->context);
    }
    return was_awaited;
}

static void tell_gone(void *context)
{
    struct http_exchange *exchange = context;
    if (exchange->handler->on_gone != NULL) {
        exchange->handler->on_gone(exchange->context);
    }
}

void exchange_lose(struct http_exchange *exchange)
{
    if (exchange != NULL) {
        exchange->driver = NULL;
        task_defer(&exchange->task, tell_gone, exchange);
    }
}

enum exchange_wait exchange_present_wait(const struct http_exchange *exchange)
{
    if (!exchange_wants_body(exchange)) {
        return WAIT_OWNER;
    }
    return exchange->response.status == 0 ? WAIT_BODY : WAIT_DUPLEX_BODY;
}

uint64_t exchange_timeout_ms(enum exchange_wait wait, const struct connection *connection)
{
    const struct http_limits *limits = &connection->set->options.limits;
    switch (wait) {
    case WAIT_IDLE:
    case WAIT_DUPLEX_BODY: /* a conversation may fall silent for long */
        return limits->idle_timeout_ms;
    case WAIT_HEAD:
        return limits->head_timeout_ms;
    case WAIT_BODY:
        return limits->body_timeout_ms;
    case WAIT_DISCARD:
        return DISCARD_TIMEOUT_MS;
    case WAIT_HALF_CLOSED:
        return HALF_CLOSED_GRACE_MS;
    case WAIT_OWNER:
        break;
    }
    return 0;
}

int http_status_of(const struct http_exchange *exchange)
{
    return exchange->response.status;
}

const struct http_request *http_request_of(const struct http_exchange *exchange)
{
    return &exchange->request;
}

const char *http_header(const struct http_request *request, const char *name)
{
    struct header_list headers = {(struct http_header *)request->headers, request->header_count};
    return header_list_get(&headers, name);
}

void http_set_handler(struct http_exchange *exchange, const struct http_handler *handler,
                      void *context)
{
    exchange->handler = handler == NULL ? &NO_HANDLER : handler;
    exchange->context = context;
    if (exchange->driver == NULL) {
        task_defer(&exchange->task, tell_gone, exchange);
    }
}

void http_pause(struct http_exchange *exchange)
{
    if (exchange->driver != NULL && !exchange->paused) {
        exchange->paused = true;
        exchange->driver->wake(exchange->stream);
    }
}

void http_resume(struct http_exchange *exchange)
{
    if (exchange->driver == NULL || !exchange->paused) {
        return;
    }
    if (exchange->awaits_continue && exchange->response.status == 0) {
        exchange->awaits_continue = false;
        exchange->driver->send_continue(exchange->stream);
    }
    exchange->paused = false;
    exchange->driver->wake(exchange->stream);
}

static void add_field(struct header_list *list, const char *name, const char *value)
{
    if (header_is_token(bytes_of_text(name)) && header_is_value(bytes_of_text(value))) {
        header_list_add(list, bytes_of_text(name), header_trim(bytes_of_text(value)));
    }
}

void http_add_header(struct http_exchange *exchange, const char *name, const char *value)
{
    add_field(&exchange->response.headers, name, value);
}

void http_add_trailer(struct http_exchange *exchange, const char *name, const char *value)
{
    if (!header_is_hop_by_hop(name)) {
        add_field(&exchange->response.trailers, name, value);
    }
}

static void add_date(struct http_exchange *exchange)
{
    char text[sizeof("Thu, 01 Jan 1970 00:00:00 GMT")];
    time_t now = time(NULL);
    struct tm parts;
    if (header_list_get(&exchange->response.headers, "date") == NULL &&
        strftime(text, sizeof(text), "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts)) > 0) {
        http_add_header(exchange, "date", text);
    }
}

void http_start(struct http_exchange *exchange, int status, int64_t content_length)
{
    struct http_response_head *response = &exchange->response;
    assert(response->status == 0 && status >= HTTP_STATUS_OK);
    response->status = status;
    response->content_length = http_status_has_body(status) ? content_length : HTTP_STREAMED;
    response->has_body =
        http_status_has_body(status) && !text_equal(exchange->request.method, "HEAD");
    response->closes_connection = header_list_has_token(&response->headers, "connection", "close");
    add_date(exchange);
    if (exchange->driver != NULL) {
        exchange->driver->start(exchange->stream);
    }
}

void http_upgrade(struct http_exchange *exchange)
{
    struct http_response_head *response = &exchange->response;
    assert(response->status == 0);
    response->status = HTTP_STATUS_SWITCHING_PROTOCOLS;
    response->content_length = HTTP_STREAMED;
    response->has_body = true;
    exchange->body_ended = false;
    if (exchange->driver == NULL) {
        return;
    }
    if (exchange->request.wants_upgrade) {
        exchange->driver->start(exchange->stream);
    } else {
        exchange->driver->abort(exchange->stream);
        exchange_lose(exchange);
    }
}

bool http_write(struct http_exchange *exchange, struct bytes bytes)
{
    const struct http_response_head *response = &exchange->response;
    assert(response->status != 0);
    if (exchange->driver == NULL) {
        return false;
    }
    if (response->content_length != HTTP_STREAMED) {
        /* The client would take any excess for the next response. */
        bytes.size = MIN(bytes.size, (uint64_t)response->content_length - exchange->written);
    }
    exchange->written += bytes.size;
    if (response->has_body && bytes.size > 0 && !exchange->driver->write(exchange->stream, bytes)) {
        exchange->awaits_drain = true;
    }
    return !exchange->awaits_drain;
}

static bool response_is_whole(const struct http_exchange *exchange)
{
    const struct http_response_head *response = &exchange->response;
    return response->status != 0 &&
           (!response->has_body || response->content_length == HTTP_STREAMED ||
            exchange->written == (uint64_t)response->content_length);
}

void http_finish(struct http_exchange *exchange)
{
    if (!response_is_whole(exchange)) {
        http_abort(exchange);
        return;
    }
    if (exchange->driver != NULL) {
        exchange->driver->finish(exchange->stream);
    }
    release(exchange);
}

void http_dismiss(struct http_exchange *exchange)
{
    if (exchange->driver != NULL) {
        exchange->driver->abort(exchange->stream);
        exchange_lose(exchange);
    }
}

void http_abort(struct http_exchange *exchange)
{
    if (exchange->driver != NULL) {
        exchange->driver->abort(exchange->stream);
    }
    release(exchange);
}
