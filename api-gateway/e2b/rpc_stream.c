#include "rpc_stream.h"

#include <inttypes.h>

#include "cluster/rules.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "envelope.h"
#include "errors.h"
#include "web/json.h"

enum {
    KEEPALIVE_DEFAULT_SECONDS = 90,
};

/* Reused, as all output streams through here. */
static struct buffer frame;

static void begin_frame(void)
{
    buffer_consume(&frame, frame.size);
    envelope_begin(&frame);
}

static bool write_frame(struct request *request, enum envelope_flags flags)
{
    envelope_seal(&frame, flags);
    return http_write(request->exchange, buffer_bytes(&frame));
}

static void start_response(struct request *request)
{
    http_add_header(request->exchange, "content-type", RPC_STREAM_TYPE);
    http_add_header(request->exchange, "x-content-type-options", "nosniff");
    http_add_header(request->exchange, "x-accel-buffering", "no"); /* for nginx in front */
    http_start(request->exchange, 200, HTTP_STREAMED);
}

static void end_response(struct request *request, const struct error *err)
{
    begin_frame();
    json_write(json_pack("{s:o*}", "error", err != NULL ? rpc_error_json(err) : NULL), &frame);
    write_frame(request, ENVELOPE_LAST);
    request_finish(request);
}

static bool send_frame(struct rpc_stream *stream)
{
    if (!stream->started) {
        stream->started = true;
        start_response(stream->request);
    }
    if (stream->keepalive != NULL) {
        timer_start(stream->keepalive_timer, stream->keepalive_ms);
    }
    return write_frame(stream->request, ENVELOPE_MESSAGE);
}

static void keep_alive(void *context)
{
    struct rpc_stream *stream = context;
    begin_frame();
    buffer_append_text(&frame, stream->keepalive);
    send_frame(stream);
}

static bool read_number(const struct request *request, const char *header, uint64_t max,
                        uint64_t *number, struct error *err)
{
    const char *text = request_header(request, header);
    return text == NULL || text_to_number(text, max, number) ||
           error_invalid(err, header, "%s must be a whole number up to %" PRIu64, header, max);
}

bool rpc_stream_open(struct rpc_stream *stream, struct request *request, const char *keepalive,
                     struct error *err)
{
    *stream = (struct rpc_stream){.request = request, .keepalive = keepalive};
    uint64_t seconds = 0;
    if (!read_number(request, "keepalive-ping-interval", DEADLINE_SECONDS_MAX, &seconds, err) ||
        !read_number(request, "connect-timeout-ms", DEADLINE_SECONDS_MAX * UINT64_C(1000),
                     &stream->timeout_ms, err)) {
        return false;
    }
    stream->keepalive_ms = (seconds > 0 ? seconds : KEEPALIVE_DEFAULT_SECONDS) * 1000;
    stream->keepalive_timer = request_timer(request, keep_alive, stream);
    return true;
}

static void on_deadline(void *context)
{
    struct rpc_stream *stream = context;
    struct error err;
    error_set(&err, ERR_TIMEOUT, "the call's timeout of %" PRIu64 " ms has run out",
              stream->timeout_ms);
    rpc_stream_end(stream, &err);
}

void rpc_stream_keep_deadline(struct rpc_stream *stream)
{
    if (stream->timeout_ms > 0) {
        timer_start(request_timer(stream->request, on_deadline, stream), stream->timeout_ms);
    }
}

bool rpc_stream_send(struct rpc_stream *stream, json_t *message)
{
    begin_frame();
    json_write(message, &frame);
    return send_frame(stream);
}

bool rpc_stream_send_base64(struct rpc_stream *stream, const char *before, struct bytes bytes,
                            const char *after)
{
    begin_frame();
    buffer_append_text(&frame, before);
    base64_encode(bytes, &frame);
    buffer_append_text(&frame, after);
    return send_frame(stream);
}

void rpc_stream_end(struct rpc_stream *stream, const struct error *err)
{
    if (stream->started) {
        end_response(stream->request, err);
    } else if (err != NULL) {
        request_fail(stream->request, err);
    } else {
        start_response(stream->request);
        end_response(stream->request, NULL);
    }
}

void rpc_stream_refuse(struct request *request, const struct error *err)
{
    start_response(request);
    end_response(request, err);
}
