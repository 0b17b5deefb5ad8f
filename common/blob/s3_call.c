#include "s3_call.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    TRIES_MAX = 4,
    FIRST_PAUSE_MS = 100,
    XML_MAX = 4 * MIB,
    STATUS_NOT_FOUND = 404,
    STATUS_BAD_RANGE = 416,
    STATUS_SLOW_DOWN = 429,
    FIRST_SERVER_ERROR = 500,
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

static bool check_response(const struct s3_request *request, const struct fetch_response *response,
                           struct error *err)
{
    bool is_object = request->response_size > 0 && fetch_succeeded(response);
    struct bytes xml = is_object ? NO_BYTES : response->body;
    AUTO_FREE char *code = s3_next_element(&xml, "Code");
    AUTO_FREE char *message = s3_next_element(&xml, "Message");
    if (fetch_succeeded(response) && code == NULL) {
        return true;
    }
    enum error_code kind = ERR_INTERNAL;
    if (response->status == STATUS_NOT_FOUND && !text_equal(code, "NoSuchBucket")) {
        kind = ERR_NOT_FOUND;
    } else if (response->status == STATUS_BAD_RANGE) {
        kind = ERR_BAD_RANGE;
    } else if (response->status >= FIRST_SERVER_ERROR || response->status == STATUS_SLOW_DOWN ||
               fetch_succeeded(response)) { /* joining parts can fail after its 200 */
        kind = ERR_UNAVAILABLE;
    }
    return error_set(err, kind, "it answered %ld %s: %s", response->status,
                     code == NULL ? "" : code, message == NULL ? "no reason given" : message);
}

static void send_request(void *context);

static void on_response(void *context, const struct fetch_response *response,
                        const struct error *err)
{
    struct s3_call *call = context;
    struct error failure = err != NULL ? *err : (struct error){0};
    if (err == NULL && check_response(&call->request, response, &failure)) {
        call->done(call->context, response, NULL);
    } else if (failure.code == ERR_UNAVAILABLE && call->tries < TRIES_MAX) {
        timer_start(call->pause, (uint64_t)FIRST_PAUSE_MS << call->tries);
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
