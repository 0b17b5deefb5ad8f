#include "s3_call.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/outbound/retry.h"

enum {
    TRIES_MAX = 4,
    /* A bucket that is asked too much at once needs some seconds to grow. */
    THROTTLED_TRIES_MAX = 7,
    FIRST_PAUSE_MS = 200,
    RETRY_AFTER_MAX_MS = 10000,
    XML_MAX = 4 * MIB,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_RANGE = 416,
    STATUS_TOO_MANY_REQUESTS = 429,
};

struct s3_call {
    struct s3_request request; /* owns its URL and range */
    unsigned tries;
    struct timer *pause;
    fetch_fn done;
    void *context;
};

char *s3_next_element(struct bytes *xml, const char *name)
{
    AUTO_FREE char *tag = text_format("<%s>", name);
    const uint8_t *found = xml->size == 0 ? NULL : memmem(xml->data, xml->size, tag, strlen(tag));
    if (found == NULL) {
        return NULL;
    }
    *xml = bytes_after(*xml, (size_t)(found - xml->data) + strlen(tag));
    const uint8_t *end = memchr(xml->data, '<', xml->size);
    return end == NULL ? NULL : text_of_bytes(BYTES_OF(xml->data, (size_t)(end - xml->data)));
}

static bool has_whole_element(struct bytes xml, const char *name)
{
    AUTO_FREE char *end = text_format("</%s>", name);
    return xml.size > 0 && memmem(xml.data, xml.size, end, strlen(end)) != NULL;
}

static enum error_code kind_of_refusal(const struct fetch_response *response, const char *code)
{
    static const char *const passing[] = {"RequestTimeout", "OperationAborted", "SlowDown", NULL};
    /* Joining parts can fail after its 200. */
    if (retry_may_help(response) || fetch_succeeded(response) || text_is_one_of(code, passing)) {
        return ERR_UNAVAILABLE;
    }
    if (response->status == STATUS_NOT_FOUND &&
        !text_is_one_of(code, (const char *[]){"NoSuchBucket", "NoSuchUpload", NULL})) {
        return ERR_NOT_FOUND;
    }
    return response->status == STATUS_BAD_RANGE ? ERR_BAD_RANGE : ERR_INTERNAL;
}

static bool check_response(const struct s3_request *request, const struct fetch_response *response,
                           struct error *err)
{
    bool is_object = request->response_size > 0 && fetch_succeeded(response);
    struct bytes xml = is_object ? NO_BYTES : response->body;
    AUTO_FREE char *code = s3_next_element(&xml, "Code");
    if (fetch_succeeded(response) && code == NULL) {
        return request->result == NULL || has_whole_element(response->body, request->result) ||
               error_set(err, ERR_UNAVAILABLE, "it answered %ld without a whole %s",
                         response->status, request->result);
    }
    AUTO_FREE char *message = s3_next_element(&xml, "Message");
    AUTO_FREE char *region = fetch_header(response, "x-amz-bucket-region");
    return error_set(err, kind_of_refusal(response, code), "it answered %ld %s%s%s: %s",
                     response->status, code == NULL ? "" : code,
                     text_is_empty(region) ? "" : " for a bucket in the region ", region,
                     message == NULL ? "no reason given" : message);
}

static bool is_throttled(const struct fetch_response *response)
{
    struct bytes xml = response->body;
    AUTO_FREE char *code = s3_next_element(&xml, "Code");
    return response->status == STATUS_TOO_MANY_REQUESTS || text_equal(code, "SlowDown");
}

/* `response` is NULL if none came. */
static bool schedule_repeat(struct s3_call *call, const struct fetch_response *response)
{
    if (call->tries >=
        (response != NULL && is_throttled(response) ? THROTTLED_TRIES_MAX : TRIES_MAX)) {
        return false;
    }
    uint64_t asked_ms = response == NULL ? 0 : MIN(response->retry_after_ms, RETRY_AFTER_MAX_MS);
    uint64_t pause_ms = retry_pause_ms(FIRST_PAUSE_MS, call->tries);
    timer_start(call->pause, MAX(asked_ms, pause_ms));
    return true;
}

static void send_request(void *context);

static void on_response(void *context, const struct fetch_response *response,
                        const struct error *err)
{
    struct s3_call *call = context;
    struct error failure = err != NULL ? *err : (struct error){0};
    if (err == NULL && check_response(&call->request, response, &failure)) {
        call->done(call->context, response, NULL);
    } else if (failure.code == ERR_UNAVAILABLE && schedule_repeat(call, response)) {
        return;
    } else {
        error_wrap(&failure, "the blob store");
        call->done(call->context, NULL, &failure);
    }
    timer_free(call->pause);
    free((char *)call->request.url);
    free((char *)call->request.range);
    free(call);
}

static void send_request(void *context)
{
    struct s3_call *call = context;
    const struct s3_request *request = &call->request;
    const char *headers[] = {"Content-Type: application/octet-stream", request->range, NULL};
    struct fetch_request outgoing = {
        .method = request->method,
        .url = request->url,
        .headers = headers,
        .body = request->body,
        .response_max = MAX(request->response_size, XML_MAX),
        .timeout_ms = request->timeout_ms,
        .keys = request->keys,
    };
    call->tries++;
    fetch(&outgoing, on_response, call);
}

void s3_call(const struct s3_request *request, fetch_fn done, void *context)
{
    struct s3_call *call = NEW(struct s3_call);
    *call = (struct s3_call){.request = *request, .done = done, .context = context};
    call->request.url = text_copy(request->url);
    call->request.range = request->range == NULL ? NULL : text_copy(request->range);
    call->pause = timer_new(send_request, call);
    send_request(call);
}
