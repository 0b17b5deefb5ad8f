/* Either end of a link, against a peer that may send anything, under an owner that may do anything
 * that it is allowed to. The first byte's lowest bit picks the end. Each step is then a letter:
 *
 *   the peer    F  a frame: its kind, part and stream in a byte each, and a counted payload
 *               L  large parts: stream, count      R  counted bytes      N  a new session
 *               Z  starts or stops reading         B  breaks the wire
 *   the owner   o  opens: method      a  opens and awaits: method      k  parks      w  rewires
 *               and with a slot:  s  sends counted bytes    l  sends much    p  pauses
 *                                 r  resumes    c  closes    e  closes with an error
 *                                 q  will close from inside its next callback
 *   time        S  the loop runs      T  the timers fire */
#include "common/stream/mux.h"
#include "common/stream/frame.h"
#include "fuzz.h"

enum {
    SLOTS = 4,
    STREAMS_MAX = 6,
    SILENCE_MS = 86400000, /* the script fires timers itself */
    LARGE_PART_SIZE = 200 * KIB,
    LARGE_PARTS_MAX = 8, /* in one script, for speed */
};

struct slot {
    struct stream *stream;
    bool is_paused;
    bool has_ended;
    bool closes_when_called;
};

static struct {
    bool is_server;
    struct mux *mux;
    struct wire *wire;
    uint64_t session;
    bool is_deaf;
    struct slot slots[SLOTS];
    size_t awaited;
    size_t large_parts;
} world;

static const uint8_t large_part[LARGE_PART_SIZE];

/* ---- The wire ---- */

/* Whatever the peer has done, it is sent only whole frames, and the padding before a greeting. */
static void write_wire(struct wire *wire, struct buffer *out)
{
    if (world.is_deaf) {
        return;
    }
    for (struct bytes rest = buffer_bytes(out); rest.size > 0;) {
        bool is_padding = rest.data[0] == 0;
        struct frame frame;
        enum frame_result result = frame_read(&rest, 0, &frame);
        assert(result == FRAME_WHOLE || is_padding);
        if (result == FRAME_WHOLE && !world.is_server && world.session == 0) {
            world.session = frame.session;
        }
    }
    buffer_consume(out, out->size);
}

static void close_wire(struct wire *wire)
{
    if (world.wire == wire) {
        world.wire = NULL;
    }
    free(wire);
}

static struct wire *new_wire(void)
{
    world.wire = NEW(struct wire);
    *world.wire = (struct wire){.write = write_wire, .close = close_wire};
    return world.wire;
}

/* ---- The owner ---- */

static void close_slot(struct slot *slot, const struct error *err)
{
    stream_close(slot->stream, err);
    *slot = (struct slot){0};
}

static void on_call(void *context)
{
    struct slot *slot = context;
    assert(slot->stream != NULL && !slot->has_ended);
    if (slot->closes_when_called) {
        close_slot(slot, NULL);
    }
}

static void on_part(void *context, const struct part *part)
{
    struct slot *slot = context;
    assert(!slot->is_paused);
    assert((part->message != NULL) == (part_type_of(part->kind) != NULL));
    if (part->bytes.size < LARGE_PART_SIZE) {
        stream_send(slot->stream, PART_DATA, part->bytes);
    }
    on_call(slot);
}

static void on_end(void *context, const struct error *err)
{
    struct slot *slot = context;
    assert(err != NULL || !slot->is_paused);
    assert(err == NULL || error_kind_of(err->code)->code == err->code);
    on_call(slot);
    slot->has_ended = slot->stream != NULL;
}

static void adopt(struct stream *stream)
{
    static const struct stream_handler handler = {on_part, on_call, on_end};
    for (struct slot *slot = world.slots; slot < world.slots + SLOTS; slot++) {
        if (slot->stream == NULL) {
            slot->stream = stream;
            stream_set_handler(stream, &handler, slot);
            return;
        }
    }
    stream_close(stream, NULL);
}

static void on_stream(void *context, struct stream *stream, const struct stream_opening *opening)
{
    adopt(stream);
}

static void on_reply(void *context, const void *reply, const struct error *err)
{
    assert((reply == NULL) == (err != NULL));
    assert(world.awaited > 0);
    world.awaited--;
}

static void on_parked(void *context)
{
    assert(world.wire == NULL);
}

static void on_broken(void *context, const struct error *err)
{
    assert(world.mux != NULL);
    mux_close(TAKE(world.mux), err);
}

static void open_stream(uint8_t method, bool awaits)
{
    if (world.is_server || method_kind_of(method) == NULL) {
        return;
    }
    struct stream *stream = mux_open(world.mux, &(struct stream_opening){.method = method}, NULL);
    if (awaits) {
        world.awaited++;
        stream_await(stream, SILENCE_MS, on_reply, NULL);
    } else {
        adopt(stream);
    }
}

static void use_slot(uint8_t step, struct bytes *script)
{
    struct slot *slot = &world.slots[take_byte(script) % SLOTS];
    struct bytes payload = step == 's' ? take_counted(script) : NO_BYTES;
    if (slot->stream == NULL) {
        return;
    }
    struct error err;
    switch (step) {
    case 's':
        stream_send_data(slot->stream, payload);
        break;
    case 'l':
        if (world.large_parts++ < LARGE_PARTS_MAX) {
            stream_send_data(slot->stream, BYTES_OF(large_part, sizeof(large_part)));
        }
        break;
    case 'p':
        slot->is_paused = true;
        stream_pause(slot->stream);
        break;
    case 'r':
        slot->is_paused = false;
        stream_resume(slot->stream);
        break;
    case 'q':
        slot->closes_when_called = true;
        break;
    default:
        error_set(&err, ERR_INTERNAL, "the owner gave up");
        close_slot(slot, step == 'e' ? &err : NULL);
    }
}

/* ---- The peer ---- */

static void send_bytes(struct bytes bytes, bool is_split)
{
    AUTO_CUTTER pieces = cutter_new(bytes, is_split);
    for (struct bytes piece; world.wire != NULL && cutter_next(&pieces, &piece);) {
        world.wire->handler->on_bytes(world.wire->context, piece);
    }
}

static void send_frame(struct frame frame)
{
    AUTO_BUFFER written = {0};
    frame.session = world.session;
    frame_write(&frame, &written);
    send_bytes(buffer_bytes(&written), frame.payload.size % 2 != 0);
}

static void send_any_frame(struct bytes *script)
{
    struct frame frame = {.kind = take_byte(script)};
    frame.part = take_byte(script);
    frame.stream = take_byte(script);
    frame.payload = take_counted(script);
    send_frame(frame);
}

static void send_large_parts(struct bytes *script)
{
    struct frame frame = {.kind = FRAME_PART, .part = PART_DATA, .stream = take_byte(script)};
    frame.payload = BYTES_OF(large_part, sizeof(large_part));
    for (int left = take_byte(script); left > 0 && world.large_parts++ < LARGE_PARTS_MAX; left--) {
        send_frame(frame);
    }
}

static void disturb_wire(bool breaks)
{
    if (world.wire == NULL) {
        return;
    }
    if (breaks) {
        struct error err;
        error_set(&err, ERR_DISCONNECTED, "the wire was cut");
        world.wire->handler->on_broken(world.wire->context, &err);
    } else {
        world.is_deaf = !world.is_deaf;
        world.wire->handler->on_writable(world.wire->context);
    }
}

static void take_step(struct bytes *script)
{
    uint8_t step = take_byte(script);
    switch (step) {
    case 'F':
        send_any_frame(script);
        break;
    case 'L':
        send_large_parts(script);
        break;
    case 'R':
        send_bytes(take_counted(script), true);
        break;
    case 'N':
        world.session++;
        break;
    case 'Z':
    case 'B':
        disturb_wire(step == 'B');
        break;
    case 'o':
    case 'a':
        open_stream(take_byte(script), step == 'a');
        break;
    case 'k':
        if (!world.is_server) {
            mux_park(world.mux);
        }
        break;
    case 'w':
        if (mux_is_parked(world.mux)) {
            mux_rewire(world.mux, new_wire());
        }
        break;
    case 'S':
        settle_loop();
        break;
    case 'T':
        if (world.large_parts++ < LARGE_PARTS_MAX) { /* a repeated greeting is large too */
            fire_timers();
        }
        break;
    default:
        if (step != '\0' && strchr("slprceq", step) != NULL) {
            use_slot(step, script);
        }
    }
}

void fuzz_one(struct bytes input)
{
    memset(&world, 0, sizeof(world));
    world.is_server = take_byte(&input) % 2 != 0;
    struct mux_options options = {
        .on_stream = world.is_server ? on_stream : NULL,
        .on_parked = on_parked,
        .on_broken = on_broken,
        .max_streams = STREAMS_MAX,
        .silence_ms = SILENCE_MS,
    };
    world.mux = mux_new(new_wire(), &options);
    settle_loop();
    while (input.size > 0 && world.mux != NULL) {
        take_step(&input);
    }
    mux_close(TAKE(world.mux), NULL);
    settle_loop();
    assert(world.awaited == 0 && world.wire == NULL);
    for (struct slot *slot = world.slots; slot < world.slots + SLOTS; slot++) {
        assert(slot->stream == NULL || slot->has_ended || slot->is_paused);
        close_slot(slot, NULL);
    }
    settle_loop();
}
