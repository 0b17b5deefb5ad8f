#include "call.h"

#include <string.h>
#include <sys/param.h>

#include "answer.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/http/url.h"
#include "server.h"
#include "terminal/interrupt.h"
#include "transfer.h"

enum {
    ANSWER_MAX = 64 * MIB,
    ATTEMPT_TIMEOUT_MS = 60000,
    FIRST_DELAY_MS = 250, /* it doubles */
    TOTAL_DELAY_MAX_MS = 4000,
    INTERRUPT_GRACE_MS = 3000,
    PAGE_SIZE_WANTED = 1000,
};

struct call {
    char *method;
    char *path;
    char *json;
    char *key_header;
    bool prefer_wait;
    bool once;
    answer_fn done;
    void *context;
    struct transfer *transfer;
    struct buffer answer;
    struct timer *repeat;
    uint64_t total_delay_ms;
};

/* Until the server has been reached once, it is more likely absent than restarting. */
static bool server_was_reached;

static void on_data(void *context, struct bytes bytes)
{
    struct call *call = context;
    if (call->answer.size <= ANSWER_MAX) {
        buffer_append(&call->answer, bytes);
    }
}

static bool schedule_repeat(struct call *call, const struct error *err)
{
    uint64_t delay_ms =
        MAX(call->total_delay_ms + FIRST_DELAY_MS, transfer_retry_after_ms(call->transfer));
    /* A server that kept silent for a whole attempt has had its time. */
    if (call->once || err->code == ERR_TIMEOUT || !server_was_reached ||
        !error_kind_of(err->code)->retryable ||
        call->total_delay_ms + delay_ms > TOTAL_DELAY_MAX_MS) {
        return false;
    }
    call->total_delay_ms += delay_ms;
    timer_start(call->repeat, delay_ms);
    return true;
}

static void on_end(void *context, const struct error *err)
{
    struct call *call = context;
    server_was_reached = server_was_reached || transfer_was_sent(call->transfer);
    if (err != NULL && schedule_repeat(call, err)) {
        return;
    }
    struct error unreadable;
    json_auto_t *answer = err == NULL ? answer_parse(buffer_bytes(&call->answer)) : NULL;
    if (err == NULL && answer == NULL) {
        error_set(&unreadable, ERR_PROTOCOL, "%s did not answer in JSON: is it a Warren server?",
                  server.url);
        err = &unreadable;
    }
    answer_fn done = call->done;
    void *done_context = call->context;
    call_cancel(call);
    done(done_context, answer, err);
}

static void attempt(void *context)
{
    static const struct transfer_handler handler = {.on_data = on_data, .on_end = on_end};
    struct call *call = context;
    const char *headers[] = {"Accept: application/json", NULL, NULL, NULL};
    size_t count = 1;
    if (call->key_header != NULL) {
        headers[count++] = call->key_header;
    }
    if (call->prefer_wait) {
        headers[count] = "Prefer: wait=1";
    }
    struct request request = {
        .method = call->method,
        .path = call->path,
        .headers = headers,
        .json = call->json,
        .timeout_ms = ATTEMPT_TIMEOUT_MS,
    };
    buffer_free(&call->answer);
    transfer_free(call->transfer);
    call->transfer = transfer_start(&request, &handler, call);
}

struct call *call_start(const struct call_options *options, answer_fn done, void *context)
{
    struct call *call = NEW(struct call);
    call->method = text_copy(options->method);
    call->path = text_copy(options->path);
    if (options->body != NULL) {
        call->json = json_dumps(options->body, JSON_COMPACT);
    } else if (text_equal(options->method, "POST")) {
        call->json = text_copy("{}");
    }
    if (!text_equal(options->method, "GET")) {
        struct id fresh = id_new("cli_");
        const char *key = options->idempotency_key ? options->idempotency_key : fresh.text;
        call->key_header = text_format("Idempotency-Key: %s", key);
    }
    call->prefer_wait = options->prefer_wait;
    call->once = options->once;
    call->done = done;
    call->context = context;
    call->repeat = timer_new(attempt, call);
    attempt(call);
    return call;
}

void call_cancel(struct call *call)
{
    if (call == NULL) {
        return;
    }
    transfer_free(call->transfer);
    timer_free(call->repeat);
    buffer_free(&call->answer);
    free(call->method);
    free(call->path);
    free(call->json);
    free(call->key_header);
    free(call);
}

struct outcome {
    bool known;
    json_t *answer;
    struct error *err;
};

static void keep_outcome(void *context, json_t *answer, const struct error *err)
{
    struct outcome *outcome = context;
    outcome->known = true;
    outcome->answer = json_incref(answer);
    if (err != NULL) {
        *outcome->err = *err;
    }
}

json_t *call_wait(const struct call_options *options, struct error *err)
{
    if (!interrupt_check(err)) {
        return NULL;
    }
    struct outcome outcome = {.err = err};
    struct call *call = call_start(options, keep_outcome, &outcome);
    if (!wait_until(&outcome.known, INTERRUPT_GRACE_MS, err)) {
        call_cancel(call);
    }
    return outcome.answer;
}

json_t *call_list(const char *path, struct error *err)
{
    json_auto_t *items = json_array();
    AUTO_FREE char *cursor = NULL;
    do {
        AUTO_FREE char *page_path =
            text_format("%s%slimit=%d%s%s", path, path[strlen(path) - 1] == '?' ? "" : "&",
                        PAGE_SIZE_WANTED, cursor ? "&cursor=" : "", cursor ? cursor : "");
        json_auto_t *page =
            call_wait(&(struct call_options){.method = "GET", .path = page_path}, err);
        if (page == NULL) {
            return NULL;
        }
        json_array_extend(items, json_object_get(page, "data"));
        free(cursor);
        cursor = url_encode(answer_text(page, "next_cursor"));
    } while (!text_is_empty(cursor));
    return json_incref(items);
}
