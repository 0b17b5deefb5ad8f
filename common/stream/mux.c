/* A link's session, and the routing of its frames to streams.
 *
 * The caller picks a random session and says HELLO. Until the echo comes it holds its own frames
 * back, and skips all that it reads, which is left over from an earlier session. The server may be
 * waiting for the rest of a frame that was cut, and so swallow the greeting. Each repeat therefore
 * follows enough zeros to fill any frame. Once in step, a caller forgives nothing: the server may
 * be a hostile guest. A server always searches on, since the next caller is the only one it gets.
 *
 * A cut that is known beforehand costs no session. Each end sends PARK and then nothing more, and
 * carries on over the next wire.
 */
#include "internal.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/random.h"

enum {
    GREETING_INTERVAL_MS = 500,
    GREETING_INTERVAL_MAX_MS = 4000,
    CONGESTED_BYTES = 256 * 1024,
    BACKLOG_MAX = 256 * 1024 * 1024,
    LEFTOVERS_MAX = 64 * 1024 * 1024,
    /* Of frames that belong to no open stream: at first, in answer to each frame of ours, and for
     * each stream that ends, which may have its window and one more part on the way. */
    ALLOWANCE_FIRST = 4 * 1024 * 1024,
    ALLOWANCE_PER_FRAME = 2 * FRAME_OVERHEAD,
    ALLOWANCE_PER_STREAM = 3 * FRAME_MAX,
};

struct mux {
    struct mux_options options;
    struct wire *wire; /* NULL once broken or closed */
    uint64_t session;
    bool ready;
    bool parked;         /* `out` is held back */
    struct wire no_wire; /* stands in while a parked mux has none */
    struct map streams;
    uint32_t last_stream;

    struct buffer in; /* the start of a frame */
    struct buffer out;
    struct buffer greeting; /* goes before `out`, even while that is held back */
    struct task task;       /* flushes, or once closed, frees */

    struct timer *timer;
    uint64_t interval_ms;
    uint64_t silent_ms;
    uint64_t unread_ms; /* for how long the wire has taken nothing of `out` */
    size_t leftovers;
    size_t allowance; /* ends a flood, which credit alone does not bound */
};

struct stream_key {
    char text[9];
};

static struct stream_key key_of(uint32_t id)
{
    struct stream_key key = {0};
    for (size_t i = 0; id != 0; i++, id >>= 4) {
        key.text[i] = (char)('a' + (id & 15));
    }
    return key;
}

static bool is_server(const struct mux *mux)
{
    return mux->options.on_stream != NULL;
}

static void close_wire(struct mux *mux)
{
    struct wire *wire = TAKE(mux->wire);
    if (wire != NULL) {
        wire->close(wire);
    }
    timer_free(TAKE(mux->timer));
}

static void break_link(void *context, const struct error *err)
{
    struct mux *mux = context;
    struct error why = *err; /* the wire may own it */
    close_wire(mux);
    mux->options.on_broken(mux->options.context, &why);
}

static void end_streams(struct mux *mux, const struct error *why)
{
    struct error err;
    error_set(&err, ERR_DISCONNECTED, "the link to the sandbox was lost");
    MAP_FOREACH(struct stream, stream, &mux->streams) {
        stream_end(stream, why == NULL ? &err : why);
    }
}

static void allow(struct mux *mux, size_t size)
{
    size_t most = ALLOWANCE_FIRST + mux->options.max_streams * ALLOWANCE_PER_STREAM;
    mux->allowance = MIN(mux->allowance + size, most);
}

/* ---- Sending ---- */

bool mux_is_congested(const struct mux *mux)
{
    return mux->out.size >= CONGESTED_BYTES;
}

static void flush(void *context)
{
    struct mux *mux = context;
    if (mux->wire == NULL) {
        return;
    }
    bool was_congested = mux_is_congested(mux);
    if (mux->greeting.size > 0) {
        mux->wire->write(mux->wire, &mux->greeting);
    }
    if (mux->greeting.size == 0) {
        buffer_free(&mux->greeting);
        if (mux->ready && !mux->parked && mux->out.size > 0) {
            size_t size_before = mux->out.size;
            mux->wire->write(mux->wire, &mux->out);
            mux->unread_ms = mux->out.size < size_before ? 0 : mux->unread_ms;
        }
    }
    if (mux->out.size > BACKLOG_MAX) {
        struct error err;
        error_set(&err, ERR_PROTOCOL, "the peer has stopped reading");
        break_link(mux, &err);
    } else if (mux->out.size == 0 && map_count(&mux->streams) == 0) {
        buffer_free(&mux->out); /* an idle sandbox should cost next to nothing */
    } else if (was_congested && !mux_is_congested(mux)) {
        MAP_FOREACH(struct stream, stream, &mux->streams) {
            stream_wake(stream);
        }
    }
}

void mux_send(struct mux *mux, struct frame frame)
{
    if (mux->wire != NULL) {
        frame.session = mux->session;
        frame_write(&frame, &mux->out);
        allow(mux, ALLOWANCE_PER_FRAME);
        task_defer(&mux->task, flush, mux);
    }
}

void mux_send_message(struct mux *mux, enum frame_kind kind, uint32_t stream,
                      const struct message_type *type, const void *message)
{
    AUTO_BUFFER encoded = {0};
    message_encode(type, message, &encoded);
    mux_send(mux, (struct frame){
                      .kind = (uint8_t)kind,
                      .stream = stream,
                      .payload = buffer_bytes(&encoded),
                  });
}

/* ---- Streams ---- */

void mux_forget(struct mux *mux, uint32_t stream)
{
    map_remove(&mux->streams, key_of(stream).text);
    allow(mux, ALLOWANCE_PER_STREAM);
    task_defer(&mux->task, flush, mux);
}

static struct stream *add_stream(struct mux *mux, uint32_t id, uint64_t method)
{
    struct stream *stream = stream_new(mux, id, method);
    map_put(&mux->streams, key_of(id).text, stream);
    return stream;
}

static bool check_stream_count(const struct mux *mux, struct error *err)
{
    return map_count(&mux->streams) <= mux->options.max_streams ||
           error_set(err, ERR_RATE_LIMITED, "more than %zu streams are open at once",
                     mux->options.max_streams);
}

static bool check_opening_size(struct bytes opening, struct error *err)
{
    return opening.size <= STREAM_PART_MAX ||
           error_set(err, ERR_TOO_LARGE, "the request takes %zu bytes; the limit is %d",
                     opening.size, STREAM_PART_MAX);
}

struct stream *mux_open(struct mux *mux, const struct stream_opening *opening, const void *request)
{
    struct stream_opening whole = *opening;
    AUTO_BUFFER body = {0};
    if (request != NULL || opening->body.size == 0) {
        message_encode(request == NULL ? nothing_type()
                                       : method_kind_of(opening->method)->request(),
                       request, &body);
        whole.body = buffer_bytes(&body);
    }
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(stream_opening, &whole, &encoded);

    do {
        mux->last_stream++;
    } while (map_get(&mux->streams, key_of(mux->last_stream).text) != NULL);
    struct stream *stream = add_stream(mux, mux->last_stream, opening->method);
    struct error err;
    if (check_stream_count(mux, &err) && check_opening_size(buffer_bytes(&encoded), &err)) {
        mux_send(mux, (struct frame){
                          .kind = FRAME_OPEN,
                          .stream = mux->last_stream,
                          .payload = buffer_bytes(&encoded),
                      });
    } else {
        stream_end(stream, &err);
    }
    return stream;
}

static void accept_stream(struct mux *mux, const struct frame *frame)
{
    struct error err;
    AUTO_FREE struct stream_opening *opening = MESSAGE_DECODE(stream_opening, frame->payload, &err);
    struct stream *stream = add_stream(mux, frame->stream, opening == NULL ? 0 : opening->method);
    if (opening == NULL || !check_stream_count(mux, &err)) {
        stream_close(stream, &err);
        return;
    }
    mux->options.on_stream(mux->options.context, stream, opening);
}

/* ---- Parking ---- */

static void park(struct mux *mux)
{
    buffer_append(&mux->greeting, buffer_bytes(&mux->out));
    buffer_free(&mux->out);
    frame_write(&(struct frame){.kind = FRAME_PARK, .session = mux->session}, &mux->greeting);
    mux->parked = true;
    task_defer(&mux->task, flush, mux);
}

bool mux_park(struct mux *mux)
{
    bool possible = mux->ready && !mux->parked && mux->wire != NULL;
    if (possible) {
        park(mux);
    }
    return possible;
}

bool mux_is_parked(const struct mux *mux)
{
    return mux->parked;
}

static void write_nothing(struct wire *wire, struct buffer *out)
{
}

static void close_nothing(struct wire *wire)
{
}

static void unplug(struct mux *mux)
{
    mux->wire->close(mux->wire);
    mux->no_wire = (struct wire){.write = write_nothing, .close = close_nothing};
    mux->wire = &mux->no_wire;
}

/* ---- Receiving ---- */

static bool serve_frame(struct mux *mux, const struct frame *frame, struct error *err)
{
    if (frame->kind == FRAME_HELLO) {
        if (frame->session != mux->session) {
            end_streams(mux, NULL);
            buffer_free(&mux->out);
            mux->session = frame->session;
        }
        mux_send(mux, (struct frame){.kind = FRAME_HELLO});
        return true;
    }
    if (frame->session != mux->session) {
        frame_write(&(struct frame){.kind = FRAME_RESET, .session = frame->session}, &mux->out);
        task_defer(&mux->task, flush, mux);
        return true;
    }
    if (frame->kind == FRAME_PARK) {
        park(mux);
        return true;
    }
    struct stream *stream = map_get(&mux->streams, key_of(frame->stream).text);
    if (stream == NULL && frame->kind == FRAME_OPEN) {
        accept_stream(mux, frame);
    }
    return stream == NULL || stream_receive(stream, frame, err);
}

void mux_set_silence(struct mux *mux, uint64_t silence_ms)
{
    mux->options.silence_ms = silence_ms;
    mux->silent_ms = 0;
    mux->unread_ms = 0;
    if (!mux->ready || mux->wire == NULL) {
        return;
    }
    mux->interval_ms = silence_ms / 4;
    if (mux->interval_ms > 0) {
        timer_repeat(mux->timer, mux->interval_ms);
    } else {
        timer_stop(mux->timer);
    }
}

static void become_ready(struct mux *mux)
{
    mux->ready = true;
    mux_set_silence(mux, mux->options.silence_ms);
    task_defer(&mux->task, flush, mux);
    if (mux->options.on_ready != NULL) {
        mux->options.on_ready(mux->options.context);
    }
}

static bool hear_frame(struct mux *mux, const struct frame *frame, struct error *err)
{
    struct stream *stream = mux->ready ? map_get(&mux->streams, key_of(frame->stream).text) : NULL;
    if (stream == NULL || (frame->kind != FRAME_PART && frame->kind != FRAME_CLOSE)) {
        if (frame_size(frame) > mux->allowance) {
            return error_set(err, ERR_PROTOCOL,
                             "the peer keeps sending frames that nobody asked for");
        }
        mux->allowance -= frame_size(frame);
    }
    if (!mux->ready) {
        if (frame->kind == FRAME_HELLO) {
            become_ready(mux);
        }
        return true;
    }
    mux->silent_ms = 0;
    if (frame->kind == FRAME_RESET) {
        return error_set(err, ERR_DISCONNECTED, "the peer has lost the session");
    }
    if (frame->kind == FRAME_PARK && mux->parked && mux->wire != &mux->no_wire) {
        unplug(mux);
        mux->options.on_parked(mux->options.context);
        return true;
    }
    return stream == NULL || stream_receive(stream, frame, err);
}

static bool skip_junk(struct mux *mux, size_t size, struct error *err)
{
    mux->leftovers += size;
    return is_server(mux) || (!mux->ready && mux->leftovers <= LEFTOVERS_MAX) ||
           error_set(err, ERR_PROTOCOL, "the peer sent bytes that are no frame");
}

/* Moves `input` past the frames that are whole. */
static bool read_frames(struct mux *mux, struct bytes *input, struct error *err)
{
    bool sound = true;
    while (sound && mux->wire != NULL) {
        size_t size_before = input->size;
        struct frame frame;
        enum frame_result result = frame_read(input, is_server(mux) ? 0 : mux->session, &frame);
        if (result == FRAME_INCOMPLETE) {
            break;
        }
        if (result == FRAME_JUNK) {
            sound = skip_junk(mux, size_before - input->size, err);
        } else {
            sound = is_server(mux) ? serve_frame(mux, &frame, err) : hear_frame(mux, &frame, err);
        }
    }
    return sound;
}

static void on_bytes(void *context, struct bytes input)
{
    struct mux *mux = context;
    bool continues_frame = mux->in.size > 0;
    if (continues_frame) {
        buffer_append(&mux->in, input);
        input = buffer_bytes(&mux->in);
    }
    struct error err;
    if (!read_frames(mux, &input, &err)) {
        break_link(mux, &err);
    } else if (input.size == 0) {
        buffer_free(&mux->in);
    } else if (continues_frame) {
        buffer_consume(&mux->in, mux->in.size - input.size);
    } else {
        buffer_append(&mux->in, input);
    }
}

/* ---- The session ---- */

static void greet(struct mux *mux, size_t padding)
{
    memset(buffer_reserve(&mux->greeting, padding), 0, padding);
    mux->greeting.size += padding;
    frame_write(&(struct frame){.kind = FRAME_HELLO, .session = mux->session}, &mux->greeting);
    task_defer(&mux->task, flush, mux);
}

/* Silence is counted in ticks, not read from a clock, so our own stall is not the peer's. */
static void on_tick(void *context)
{
    struct mux *mux = context;
    mux->silent_ms += mux->interval_ms;
    bool is_unread = mux->ready && !mux->parked && mux->out.size > 0;
    mux->unread_ms = is_unread ? mux->unread_ms + mux->interval_ms : 0;
    if (mux->options.silence_ms > 0 && mux->silent_ms > mux->options.silence_ms) {
        struct error err;
        error_set(&err, ERR_DISCONNECTED, "the peer was silent for %" PRIu64 " ms", mux->silent_ms);
        error_detail(&err, MUX_SILENCE_DETAIL);
        break_link(mux, &err);
    } else if (mux->unread_ms > 2 * mux->options.silence_ms) {
        struct error err;
        error_set(&err, ERR_PROTOCOL, "the peer has stopped reading");
        break_link(mux, &err);
    } else if (mux->ready) {
        mux_send(mux, (struct frame){.kind = FRAME_HELLO});
    } else {
        if (mux->greeting.size == 0) {
            greet(mux, FRAME_MAX);
        }
        mux->interval_ms = MIN(mux->interval_ms * 2, GREETING_INTERVAL_MAX_MS);
        timer_start(mux->timer, mux->interval_ms);
    }
}

static void on_wire_broken(void *context, const struct error *err)
{
    struct mux *mux = context;
    if (mux->parked && is_server(mux)) {
        unplug(mux);
    } else {
        break_link(mux, err);
    }
}

static void plug(struct mux *mux, struct wire *wire)
{
    static const struct wire_handler handler = {on_bytes, flush, on_wire_broken};
    mux->wire = wire;
    wire->handler = &handler;
    wire->context = mux;
}

void mux_rewire(struct mux *mux, struct wire *wire)
{
    unplug(mux);
    plug(mux, wire);
    mux->parked = false;
    task_defer(&mux->task, flush, mux);
    MAP_FOREACH(struct stream, stream, &mux->streams) {
        stream_wake(stream);
    }
}

struct mux *mux_new(struct wire *wire, const struct mux_options *options)
{
    struct mux *mux = NEW(struct mux);
    mux->options = *options;
    plug(mux, wire);
    mux->ready = is_server(mux);
    mux->allowance = ALLOWANCE_FIRST;
    if (!is_server(mux)) {
        random_fill(&mux->session, sizeof(mux->session));
        mux->session = mux->session >> 1 | 1; /* neither it nor its inverse looks like padding */
        greet(mux, 0);
        mux->interval_ms = GREETING_INTERVAL_MS;
        mux->timer = timer_new(on_tick, mux);
        timer_start(mux->timer, mux->interval_ms);
    }
    return mux;
}

static void destroy(void *context)
{
    struct mux *mux = context;
    buffer_free(&mux->in);
    buffer_free(&mux->out);
    buffer_free(&mux->greeting);
    free(mux);
}

void mux_close(struct mux *mux, const struct error *why)
{
    if (mux == NULL) {
        return;
    }
    close_wire(mux);
    end_streams(mux, why);
    task_cancel(&mux->task);
    task_defer(&mux->task, destroy, mux);
}
