#include "inner.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "exchange.h"

struct http_inner {
    struct http_exchange *exchange; /* NULL once its owner has ended it */
    struct buffer request_body;
    struct buffer response_body;
    int status;
    struct error failure;
    bool has_failed;
    bool is_dispatched;
    struct task task;
    http_inner_fn done;
    void *context;
};

static void destroy(void *context)
{
    AUTO_FREE struct http_inner *inner = context;
    buffer_free(&inner->request_body);
    buffer_free(&inner->response_body);
}

static void complete(void *context)
{
    struct http_inner *inner = context;
    inner->done(inner->context, inner->status, buffer_bytes(&inner->response_body),
                inner->has_failed ? &inner->failure : NULL);
    destroy(inner);
}

static void deliver_body(void *context)
{
    struct http_inner *inner = context;
    if (exchange_wants_body(inner->exchange) && inner->request_body.size > 0) {
        AUTO_BUFFER body = inner->request_body;
        inner->request_body = (struct buffer){0};
        exchange_give_body(inner->exchange, buffer_bytes(&body));
    }
    if (exchange_wants_body(inner->exchange)) {
        exchange_end_body(inner->exchange);
    }
}

static void wake(void *stream)
{
    struct http_inner *inner = stream;
    task_defer(&inner->task, deliver_body, inner);
}

static void start(void *stream)
{
    struct http_inner *inner = stream;
    inner->status = inner->exchange->response.status;
}

static void finish(void *stream)
{
    struct http_inner *inner = stream;
    inner->exchange = NULL;
    task_cancel(&inner->task);
    task_defer(&inner->task, complete, inner);
}

static bool take_response(void *stream, struct bytes bytes)
{
    struct http_inner *inner = stream;
    if (inner->response_body.size + bytes.size <= HTTP_INNER_RESPONSE_MAX) {
        buffer_append(&inner->response_body, bytes);
        return true;
    }
    error_set(&inner->failure, ERR_TOO_LARGE, "the answer is larger than %d bytes",
              HTTP_INNER_RESPONSE_MAX);
    inner->has_failed = true;
    exchange_lose(inner->exchange);
    finish(inner);
    return false;
}

static void break_off(void *stream)
{
    struct http_inner *inner = stream;
    error_set(&inner->failure, ERR_DISCONNECTED, "the answer broke off");
    inner->has_failed = true;
    finish(inner);
}

static void dispatch(void *context)
{
    struct http_inner *inner = context;
    const struct http_server_options *options = inner->exchange->options;
    inner->is_dispatched = true;
    options->on_request(options->context, inner->exchange);
}

struct http_inner *http_inner_start(const struct http_exchange *outer,
                                    const struct http_inner_request *request, http_inner_fn done,
                                    void *context)
{
    static const struct exchange_driver driver = {
        .wake = wake,
        .start = start,
        .write = take_response,
        .finish = finish,
        .abort = break_off,
    };
    struct http_head head = {
        .method = text_copy(request->method),
        .target = text_copy(request->target),
        .content_length = (int64_t)request->body.size,
    };
    header_list_add(&head.headers, bytes_of_text("host"), bytes_of_text(outer->request.host));
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        header_list_add(&head.headers, bytes_of_text(header->name), bytes_of_text(header->value));
    }
    struct http_inner *inner = NEW(struct http_inner);
    inner->done = done;
    inner->context = context;
    buffer_append(&inner->request_body, request->body);
    inner->exchange = exchange_new_inner(outer, &head, &driver, inner);
    task_defer(&inner->task, dispatch, inner);
    return inner;
}

void http_inner_cancel(struct http_inner *inner)
{
    if (inner == NULL) {
        return;
    }
    if (inner->is_dispatched) {
        exchange_lose(inner->exchange);
    } else {
        http_abort(inner->exchange); /* it has no other owner yet */
    }
    /* The handler's own callbacks may be further up the stack. */
    inner->exchange = NULL;
    task_cancel(&inner->task);
    task_defer(&inner->task, destroy, inner);
}
