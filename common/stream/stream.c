/* One stream's queues and credit.
 *
 * A sender may send a part while its credit is above zero, so the last part can overshoot, and no
 * part is ever split. The receiver gives credit back as it delivers. Parts that wait, for credit or
 * for a paused owner, wait as frames. Whatever follows from a call by the owner happens later, in
 * advance(), which is also the only place that frees a stream. */
#include "internal.h"

#include <sys/param.h>

#include "common/core/loop.h"
#include "common/core/memory.h"

enum {
    /* The credit that each direction starts with. Old agents rely on it, so it never changes. */
    WINDOW = 512 * 1024,
    CREDIT_BATCH = WINDOW / 2,
};

struct stream {
    struct mux *mux; /* NULL once it has ended */
    uint32_t id;
    uint64_t method;
    const struct stream_handler *handler;
    void *context;
    struct task task;

    struct buffer unsent;
    int64_t credit;
    bool owes_drain;

    struct buffer undelivered;
    int64_t peer_credit;
    size_t delivered; /* since credit was last given */
    bool paused;

    struct error *failure;
    bool end_delivered;
    bool closed; /* by its owner */
};

struct stream *stream_new(struct mux *mux, uint32_t id, uint64_t method)
{
    struct stream *stream = NEW(struct stream);
    stream->mux = mux;
    stream->id = id;
    stream->method = method;
    stream->credit = WINDOW;
    stream->peer_credit = WINDOW;
    return stream;
}

const struct message_type *stream_reply_type(const struct stream *stream)
{
    const struct method_kind *kind = method_kind_of(stream->method);
    return kind == NULL ? NULL : kind->reply();
}

void stream_end(struct stream *stream, const struct error *err)
{
    if (stream->mux != NULL) {
        mux_forget(TAKE(stream->mux), stream->id);
    }
    if (err != NULL && stream->failure == NULL) {
        stream->failure = NEW(struct error);
        *stream->failure = *err;
    }
    stream_wake(stream);
}

/* Ends it at both ends. */
static void hang_up(struct stream *stream, const struct error *err)
{
    if (stream->mux != NULL) {
        struct failure failure = failure_from_error(err);
        mux_send_message(stream->mux, FRAME_CLOSE, stream->id, failure_type(), &failure);
    }
    stream_end(stream, err);
}

/* The queue's memory stays in place until the next append, and with it the frame's payload. */
static struct frame dequeue(struct buffer *queue)
{
    struct bytes rest = buffer_bytes(queue);
    struct frame frame = {0};
    frame_read(&rest, 0, &frame);
    buffer_consume(queue, frame_size(&frame));
    return frame;
}

/* ---- Sending ---- */

static void transmit(struct stream *stream, struct frame frame)
{
    stream->credit -= (int64_t)frame_size(&frame);
    mux_send(stream->mux, frame);
}

static bool has_room(const struct stream *stream)
{
    return stream->mux != NULL && stream->unsent.size == 0 && stream->credit > 0 &&
           !mux_is_congested(stream->mux);
}

bool stream_send(struct stream *stream, enum part_kind kind, struct bytes bytes)
{
    struct frame frame = {
        .kind = FRAME_PART,
        .part = (uint8_t)kind,
        .stream = stream->id,
        .payload = bytes,
    };
    if (bytes.size > STREAM_PART_MAX) {
        struct error err;
        error_set(&err, ERR_TOO_LARGE, "a part of %zu bytes is too large for a stream", bytes.size);
        hang_up(stream, &err);
    } else if (stream->mux != NULL && stream->unsent.size == 0 && stream->credit > 0) {
        transmit(stream, frame);
    } else if (stream->mux != NULL) {
        frame_write(&frame, &stream->unsent);
    }
    stream->owes_drain = !has_room(stream);
    return !stream->owes_drain;
}

bool stream_send_data(struct stream *stream, struct bytes bytes)
{
    while (bytes.size > 0) {
        size_t size = MIN(bytes.size, STREAM_CHUNK);
        stream_send(stream, PART_DATA, BYTES_OF(bytes.data, size));
        bytes = bytes_after(bytes, size);
    }
    return stream_is_writable(stream);
}

bool stream_send_message(struct stream *stream, enum part_kind kind, const void *message)
{
    AUTO_BUFFER encoded = {0};
    message_encode(kind == PART_REPLY ? stream_reply_type(stream) : part_type_of(kind), message,
                   &encoded);
    return stream_send(stream, kind, buffer_bytes(&encoded));
}

bool stream_is_writable(const struct stream *stream)
{
    return !stream->owes_drain;
}

/* ---- Receiving ---- */

static bool can_deliver(const struct stream *stream)
{
    return stream->closed || (stream->handler != NULL && !stream->paused);
}

static void give_credit(struct stream *stream, size_t size)
{
    stream->delivered += size;
    if (stream->mux != NULL && stream->delivered >= CREDIT_BATCH) {
        struct stream_credit credit = {.bytes = stream->delivered};
        mux_send_message(stream->mux, FRAME_CREDIT, stream->id, stream_credit_type(), &credit);
        stream->peer_credit += (int64_t)stream->delivered;
        stream->delivered = 0;
    }
}

static void deliver(struct stream *stream, const struct frame *frame)
{
    /* A closed stream gives credit too, or two that close at once would wait for each other. */
    give_credit(stream, frame_size(frame));
    if (stream->closed || stream->handler->on_part == NULL) {
        return;
    }
    const struct message_type *type = part_type_of(frame->part);
    struct error err;
    AUTO_FREE void *message = type == NULL ? NULL : message_decode(type, frame->payload, &err);
    if (type != NULL && message == NULL) {
        hang_up(stream, &err);
        return;
    }
    struct part part = {(enum part_kind)frame->part, frame->payload, message};
    stream->handler->on_part(stream->context, &part);
}

static bool receive_part(struct stream *stream, const struct frame *frame, struct error *err)
{
    if (stream->peer_credit <= 0) {
        return error_set(err, ERR_PROTOCOL, "the peer sent more than its credit");
    }
    stream->peer_credit -= (int64_t)frame_size(frame);
    if (stream->undelivered.size == 0 && can_deliver(stream)) {
        deliver(stream, frame);
    } else {
        frame_write(frame, &stream->undelivered);
    }
    return true;
}

static bool receive_credit(struct stream *stream, const struct frame *frame, struct error *err)
{
    AUTO_FREE struct stream_credit *credit = MESSAGE_DECODE(stream_credit, frame->payload, err);
    if (credit == NULL) {
        return false;
    }
    stream->credit = MIN(stream->credit + (int64_t)MIN(credit->bytes, INT32_MAX), INT32_MAX);
    stream_wake(stream);
    return true;
}

static bool receive_close(struct stream *stream, const struct frame *frame, struct error *err)
{
    AUTO_FREE struct failure *failure = MESSAGE_DECODE(failure, frame->payload, err);
    if (failure == NULL) {
        return false;
    }
    struct error reason;
    stream_end(stream, failure_check(failure, &reason) ? NULL : &reason);
    return true;
}

bool stream_receive(struct stream *stream, const struct frame *frame, struct error *err)
{
    switch (frame->kind) {
    case FRAME_PART:
        return receive_part(stream, frame, err);
    case FRAME_CREDIT:
        return receive_credit(stream, frame, err);
    case FRAME_CLOSE:
        return receive_close(stream, frame, err);
    default:
        return true;
    }
}

/* ---- Moving on ---- */

static void destroy(struct stream *stream)
{
    task_cancel(&stream->task);
    buffer_free(&stream->unsent);
    buffer_free(&stream->undelivered);
    free(stream->failure);
    free(stream);
}

static void tell_owner(struct stream *stream)
{
    const struct stream_handler *handler = stream->handler;
    bool all_delivered = stream->undelivered.size == 0 && !stream->paused;
    if (stream->mux == NULL && (stream->failure != NULL || all_delivered)) {
        stream->end_delivered = true;
        if (handler->on_end != NULL) {
            handler->on_end(stream->context, stream->failure);
        }
    } else if (stream->owes_drain && has_room(stream)) {
        stream->owes_drain = false;
        if (handler->on_drain != NULL) {
            handler->on_drain(stream->context);
        }
    }
}

static void advance(void *context)
{
    struct stream *stream = context;
    while (stream->mux != NULL && stream->unsent.size > 0 && stream->credit > 0) {
        transmit(stream, dequeue(&stream->unsent));
    }
    while (stream->undelivered.size > 0 && stream->failure == NULL && can_deliver(stream)) {
        struct frame frame = dequeue(&stream->undelivered);
        deliver(stream, &frame);
    }
    if (stream->closed && (stream->mux == NULL || stream->unsent.size == 0)) {
        hang_up(stream, NULL);
        destroy(stream);
    } else if (!stream->closed && stream->handler != NULL && !stream->end_delivered) {
        tell_owner(stream);
    }
}

void stream_wake(struct stream *stream)
{
    task_defer(&stream->task, advance, stream);
}

void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *context)
{
    stream->handler = handler;
    stream->context = context;
    stream->end_delivered = false; /* a new owner must hear of it too */
    stream_wake(stream);
}

void stream_pause(struct stream *stream)
{
    stream->paused = true;
}

void stream_resume(struct stream *stream)
{
    if (stream->paused) {
        stream->paused = false;
        stream_wake(stream);
    }
}

void stream_close(struct stream *stream, const struct error *err)
{
    if (stream == NULL) {
        return;
    }
    stream->closed = true;
    if (err != NULL || stream->unsent.size == 0) {
        hang_up(stream, err);
    }
    stream_wake(stream);
}
