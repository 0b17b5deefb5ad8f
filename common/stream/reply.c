/* Streams that are one request and one reply. */
#include "internal.h"

#include <inttypes.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

struct wait {
    struct stream *stream;
    struct timer *timer;
    uint64_t timeout_ms;
    void *reply;
    reply_fn done;
    void *context;
};

static void finish(struct wait *wait, const struct error *err)
{
    stream_close(wait->stream, err);
    timer_free(wait->timer);
    wait->done(wait->context, err == NULL ? wait->reply : NULL, err);
    free(wait->reply);
    free(wait);
}

static void on_part(void *context, const struct part *part)
{
    struct wait *wait = context;
    if (part->kind != PART_REPLY || wait->reply != NULL) {
        return;
    }
    struct error err;
    wait->reply = message_decode(stream_reply_type(wait->stream), part->bytes, &err);
    if (wait->reply == NULL) {
        finish(wait, &err);
    }
}

static void on_end(void *context, const struct error *err)
{
    struct wait *wait = context;
    struct error missing;
    if (err == NULL && wait->reply == NULL) {
        if (stream_reply_type(wait->stream) == nothing_type()) {
            wait->reply = NEW(struct nothing);
        } else {
            error_set(&missing, ERR_PROTOCOL, "the guest ended a call without its reply");
            err = &missing;
        }
    }
    finish(wait, err);
}

static void on_timeout(void *context)
{
    struct wait *wait = context;
    struct error err;
    error_set(&err, ERR_TIMEOUT, "the guest did not answer within %" PRIu64 " ms",
              wait->timeout_ms);
    finish(wait, &err);
}

void stream_await(struct stream *stream, uint64_t timeout_ms, reply_fn done, void *context)
{
    static const struct stream_handler handler = {.on_part = on_part, .on_end = on_end};
    struct wait *wait = NEW(struct wait);
    *wait = (struct wait){
        .stream = stream,
        .timeout_ms = timeout_ms,
        .done = done,
        .context = context,
    };
    if (timeout_ms > 0) {
        wait->timer = timer_new(on_timeout, wait);
        timer_start(wait->timer, timeout_ms);
    }
    stream_set_handler(stream, &handler, wait);
    stream_resume(stream);
}

void stream_answer(struct stream *stream, const void *reply, const struct error *err)
{
    if (reply != NULL && err == NULL) {
        stream_send_message(stream, PART_REPLY, reply);
    }
    stream_close(stream, err);
}
