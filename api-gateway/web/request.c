#include "request.h"

#include <sys/param.h>

#include <inttypes.h>
#include <string.h>

#include "claims.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "json.h"
#include "monitoring.h"
#include "router.h"

enum {
    WAIT_SECONDS_MAX = 300,
    STATUS_SWITCHED = 101,
};

struct cleanup {
    task_fn release;
    void *object;
    struct cleanup *next;
};

/* The caller's own id is kept if it is fit for a header and a log. */
static void choose_id(struct request *request)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-";
    const char *given = request_header(request, "x-request-id");
    if (text_is_empty(given)) {
        given = request_header(request, "x-correlation-id");
    }
    if (!text_is_empty(given) && strlen(given) <= ID_MAX && given[strspn(given, allowed)] == '\0') {
        text_store(request->id, sizeof(request->id), given);
    } else {
        struct id fresh = id_new("req_");
        text_store(request->id, sizeof(request->id), fresh.text);
    }
}

struct request *request_new(struct http_exchange *exchange)
{
    struct request *request = NEW(struct request);
    request->exchange = exchange;
    request->http = http_request_of(exchange);
    choose_id(request);
    monitoring_note_start(request);
    http_add_header(exchange, "x-request-id", request->id);
    return request;
}

const char *request_parameter(const struct request *request, const char *name)
{
    return pattern_value(&request->parameters, name);
}

const char *request_query(const struct request *request, const char *name)
{
    return url_query_get(&request->query, name);
}

const char *request_header(const struct request *request, const char *name)
{
    return http_header(request->http, name);
}

bool request_query_number(const struct request *request, const char *name, uint64_t max,
                          uint64_t *number, struct error *err)
{
    const char *text = request_query(request, name);
    return text == NULL || text_to_number(text, max, number) ||
           error_invalid(err, name, "%s must be a whole number from 0 to %" PRIu64, name, max);
}

bool request_query_bool(const struct request *request, const char *name, bool *flag,
                        struct error *err)
{
    const char *text = request_query(request, name);
    if (text == NULL) {
        return true;
    }
    *flag = text_equal(text, "true");
    return *flag || text_equal(text, "false") ||
           error_invalid(err, name, "%s must be true or false", name);
}

void request_defer(struct request *request, task_fn release, void *object)
{
    struct cleanup *cleanup = NEW(struct cleanup);
    *cleanup = (struct cleanup){.release = release, .object = object, .next = request->cleanups};
    request->cleanups = cleanup;
}

void *request_keep(struct request *request, void *memory)
{
    request_defer(request, free, memory);
    return memory;
}

static void release_json(void *value)
{
    json_decref(value);
}

json_t *request_keep_json(struct request *request, json_t *value)
{
    request_defer(request, release_json, value);
    return value;
}

static void release_timer(void *timer)
{
    timer_free(timer);
}

struct timer *request_timer(struct request *request, task_fn fire, void *context)
{
    struct timer *timer = timer_new(fire, context);
    request_defer(request, release_timer, timer);
    return timer;
}

static void end(struct request *request, void (*end_exchange)(struct http_exchange *exchange))
{
    while (request->cleanups != NULL) {
        AUTO_FREE struct cleanup *cleanup = request->cleanups;
        request->cleanups = cleanup->next;
        cleanup->release(cleanup->object);
    }
    int status = STATUS_SWITCHED;
    if (request->exchange != NULL) {
        status = http_status_of(request->exchange);
        end_exchange(request->exchange);
    }
    monitoring_note_end(request, status);
    share_release(&request->stream_share);
    share_release(&request->memory_share);
    share_release(&request->output_share);
    pattern_free(&request->parameters);
    url_query_free(&request->query);
    buffer_free(&request->body);
    json_decref(request->json);
    free(request);
}

void request_finish(struct request *request)
{
    end(request, http_finish);
}

void request_abort(struct request *request)
{
    end(request, http_abort);
}

void request_reply_bytes(struct request *request, int status, const char *content_type,
                         struct bytes body)
{
    http_add_header(request->exchange, "content-type", content_type);
    http_add_header(request->exchange, "x-content-type-options", "nosniff");
    http_start(request->exchange, status, (int64_t)body.size);
    http_write(request->exchange, body);
    request_finish(request);
}

void request_reply(struct request *request, int status, json_t *body)
{
    AUTO_BUFFER text = {0};
    json_write(body, &text);
    request_reply_bytes(request, status, "application/json", buffer_bytes(&text));
}

void request_reply_empty(struct request *request, int status)
{
    http_start(request->exchange, status, 0);
    request_finish(request);
}

void request_fail(struct request *request, const struct error *err)
{
    bool is_ours = err->code == ERR_INTERNAL || err->code == ERR_PROTOCOL;
    log_for_request(is_ours ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG, request->id,
                    "the request failed: %s", err->message);
    request->refused = !is_ours && !error_outcome_unknown(err);
    request->surface->send_error(request, err);
}

void request_refuse(struct request *request, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = text_vformat(format, arguments);
    va_end(arguments);
    struct error err;
    error_set(&err, code, "%s", message);
    request_fail(request, &err);
}

uint64_t request_preferred_wait_ms(struct request *request, uint64_t unasked_ms)
{
    const char *header = request_header(request, "prefer");
    AUTO_FREE char *preferences = text_copy(header == NULL ? "" : header);
    char *rest = preferences;
    for (const char *word = NULL; (word = strsep(&rest, ",; \t")) != NULL;) {
        uint64_t seconds = WAIT_SECONDS_MAX;
        if (text_equal(word, "wait") ||
            text_to_number(text_after(word, "wait="), UINT64_MAX, &seconds)) {
            /* A wait holds a connection as a stream does, and is only a preference. */
            struct error ignored;
            return request_claim_stream(request, &ignored) ? MIN(seconds, WAIT_SECONDS_MAX) * 1000
                                                           : unasked_ms;
        }
    }
    return unasked_ms;
}
