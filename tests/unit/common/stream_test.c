/* Two muxes, joined by wires whose bytes the test carries by hand. */
#include "unit.h"

#include <sys/param.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/stream/frame.h"
#include "common/stream/mux.h"

struct end {
    struct wire wire;
    struct buffer written;
    struct mux *mux;
    struct error broken;
    bool parked;
};

struct sink {
    struct stream *stream;
    struct buffer data;
    int drains;
    bool ended;
    struct error err;
};

static struct end caller;
static struct end server;
static struct sink served[8];
static size_t served_count;
static const struct stream_opening opening = {.method = METHOD_INPUT};

static void on_part(void *context, const struct part *part)
{
    buffer_append(&((struct sink *)context)->data, part->bytes);
}

static void on_drain(void *context)
{
    ((struct sink *)context)->drains++;
}

static void on_end(void *context, const struct error *err)
{
    struct sink *sink = context;
    sink->ended = true;
    sink->err = err == NULL ? (struct error){0} : *err;
}

static void sink_take(struct sink *sink, struct stream *stream)
{
    static const struct stream_handler handler = {on_part, on_drain, on_end};
    *sink = (struct sink){.stream = stream};
    stream_set_handler(stream, &handler, sink);
}

static void sink_free(struct sink *sink)
{
    stream_close(TAKE(sink->stream), NULL);
    buffer_free(&sink->data);
}

static void on_stream(void *context, struct stream *stream, const struct stream_opening *request)
{
    sink_take(&served[served_count++], stream);
}

static void on_broken(void *context, const struct error *err)
{
    ((struct end *)context)->broken = *err;
}

static void on_parked(void *context)
{
    ((struct end *)context)->parked = true;
}

static void write_wire(struct wire *wire, struct buffer *out)
{
    buffer_append(&((struct end *)wire)->written, buffer_bytes(out));
    buffer_consume(out, out->size);
}

static void close_wire(struct wire *wire)
{
    wire->handler = NULL;
}

static void end_open(struct end *end)
{
    mux_close(end->mux, NULL);
    buffer_free(&end->written);
    *end = (struct end){.wire = {.write = write_wire, .close = close_wire}};
    end->mux = mux_new(&end->wire, &(struct mux_options){
                                       .on_stream = end == &server ? on_stream : NULL,
                                       .on_parked = on_parked,
                                       .on_broken = on_broken,
                                       .context = end,
                                       .max_streams = 2,
                                   });
}

static void feed(struct end *end, struct bytes bytes)
{
    if (end->wire.handler != NULL && bytes.size > 0) {
        end->wire.handler->on_bytes(end->wire.context, bytes);
    }
}

/* In pieces that fit no frame's boundaries. */
static void carry(struct end *from, struct end *to)
{
    while (from->written.size > 0) {
        size_t size = MIN(from->written.size, 4093);
        feed(to, BYTES_OF(from->written.data, size));
        buffer_consume(&from->written, size);
    }
}

static void settle(void)
{
    do {
        carry(&caller, &server);
        carry(&server, &caller);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    } while (caller.written.size + server.written.size > 0);
}

static int set_up(void **state)
{
    end_open(&caller);
    end_open(&server);
    settle();
    return 0;
}

static int tear_down(void **state)
{
    while (served_count > 0) {
        sink_free(&served[--served_count]);
    }
    settle();
    return 0;
}

static struct buffer pattern(size_t size)
{
    struct buffer buffer = {0};
    uint8_t *bytes = buffer_reserve(&buffer, size);
    for (; buffer.size < size; buffer.size++) {
        bytes[buffer.size] = (uint8_t)(buffer.size * 7 + buffer.size / 251);
    }
    return buffer;
}

static void a_paused_stream_holds_its_sender_and_no_other(void **state)
{
    struct sink slow;
    struct sink quick;
    sink_take(&slow, mux_open(caller.mux, &opening, NULL));
    sink_take(&quick, mux_open(caller.mux, &opening, NULL));
    settle();
    stream_pause(served[0].stream);
    AUTO_BUFFER data = pattern(3 * MIB);
    assert_false(stream_send_data(slow.stream, buffer_bytes(&data)));
    stream_send_data(quick.stream, buffer_bytes(&data));
    settle();
    assert_int_equal(served[0].data.size, 0);
    assert_int_equal(slow.drains, 0);
    assert_int_equal(served[1].data.size, data.size);

    stream_resume(served[0].stream);
    settle();
    assert_int_equal(slow.drains, 1);
    assert_int_equal(served[0].data.size, data.size);
    assert_memory_equal(served[0].data.data, data.data, data.size);
    sink_free(&slow);
    sink_free(&quick);
}

static void a_clean_close_follows_all_that_was_sent(void **state)
{
    struct stream *stream = mux_open(caller.mux, &opening, NULL);
    settle();
    stream_pause(served[0].stream);
    AUTO_BUFFER data = pattern(2 * MIB);
    stream_send_data(stream, buffer_bytes(&data));
    stream_close(stream, NULL);
    settle();
    assert_false(served[0].ended);
    stream_resume(served[0].stream);
    settle();
    assert_true(served[0].ended);
    assert_int_equal(served[0].err.code, 0);
    assert_int_equal(served[0].data.size, data.size);
}

static void an_error_reaches_even_a_paused_stream(void **state)
{
    struct stream *stream = mux_open(caller.mux, &opening, NULL);
    settle();
    stream_pause(served[0].stream);
    struct error err;
    error_invalid(&err, "field", "no good");
    stream_close(stream, &err);
    settle();
    assert_int_equal(served[0].err.code, ERR_INVALID);
    assert_string_equal(served[0].err.message, "no good");
    assert_string_equal(served[0].err.detail, "field");
}

static void streams_past_the_limit_end_at_once(void **state)
{
    struct sink sinks[3];
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        sink_take(&sinks[i], mux_open(caller.mux, &opening, NULL));
    }
    settle();
    assert_int_equal(served_count, 2);
    assert_int_equal(sinks[2].err.code, ERR_RATE_LIMITED);
    for (size_t i = 0; i < COUNT_OF(sinks); i++) {
        sink_free(&sinks[i]);
    }
}

static void a_link_cut_inside_a_frame_recovers_and_delivers_nothing_false(void **state)
{
    enum {
        SIZE = 1000
    };
    /* In the magic, the header, the payload and the trailer. */
    static const size_t cuts[] = {2, 13, 24, 500, SIZE + 24, SIZE + 31};
    AUTO_BUFFER data = pattern(SIZE);
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        struct sink old;
        sink_take(&old, mux_open(caller.mux, &opening, NULL));
        settle();
        stream_send_data(old.stream, buffer_bytes(&data));
        stream_send_data(served[0].stream, buffer_bytes(&data));
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
        feed(&server, BYTES_OF(caller.written.data, cuts[i]));
        buffer_consume(&server.written, cuts[i]);

        end_open(&caller);
        struct sink fresh;
        sink_take(&fresh, mux_open(caller.mux, &opening, NULL));
        stream_send_data(fresh.stream, bytes_of_text("again"));
        for (settle(); served_count < 2; settle()) {
            uv_run(uv_default_loop(), UV_RUN_ONCE);
        }
        assert_int_equal(old.err.code, ERR_DISCONNECTED);
        assert_int_equal(served[0].err.code, ERR_DISCONNECTED);
        assert_true(served[0].data.size == 0 || cuts[i] >= SIZE + 24);
        assert_string_equal(buffer_text(&served[1].data), "again");
        assert_int_equal(fresh.data.size, 0);
        sink_free(&old);
        sink_free(&fresh);
        tear_down(state);
    }
}

static void junk_from_a_server_breaks_the_link(void **state)
{
    feed(&caller, bytes_of_text("this is no frame"));
    assert_int_equal(caller.broken.code, ERR_PROTOCOL);
}

static void a_server_that_ignores_credit_breaks_the_link(void **state)
{
    struct sink sink;
    sink_take(&sink, mux_open(caller.mux, &opening, NULL));
    stream_pause(sink.stream);
    settle();
    AUTO_BUFFER data = pattern(STREAM_CHUNK);
    stream_send_data(served[0].stream, buffer_bytes(&data));
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    for (int copies = 0; copies < 16; copies++) {
        feed(&caller, buffer_bytes(&server.written));
    }
    assert_int_equal(caller.broken.code, ERR_PROTOCOL);
    assert_contains(caller.broken.message, "credit");
    sink_free(&sink);
}

static void a_server_that_lost_its_session_says_so(void **state)
{
    end_open(&server);
    stream_close(mux_open(caller.mux, &opening, NULL), NULL);
    settle();
    assert_int_equal(served_count, 0);
    assert_int_equal(caller.broken.code, ERR_DISCONNECTED);
}

static void a_parked_link_is_replaced_and_loses_nothing(void **state)
{
    struct sink sink;
    sink_take(&sink, mux_open(caller.mux, &opening, NULL));
    settle();
    AUTO_BUFFER data = pattern(3 * MIB);
    stream_send_data(sink.stream, buffer_bytes(&data));
    stream_send_data(served[0].stream, buffer_bytes(&data));
    assert_true(mux_park(caller.mux));
    settle();
    assert_true(caller.parked);
    assert_true(served[0].data.size < data.size && sink.data.size < data.size);

    server.wire.handler->on_broken(server.wire.context, &(struct error){.code = ERR_DISCONNECTED});
    mux_rewire(caller.mux, &caller.wire);
    mux_rewire(server.mux, &server.wire);
    settle();
    assert_false(sink.ended || served[0].ended);
    assert_int_equal(served[0].data.size, data.size);
    assert_memory_equal(served[0].data.data, data.data, data.size);
    assert_int_equal(sink.data.size, data.size);
    assert_memory_equal(sink.data.data, data.data, data.size);
    sink_free(&sink);
}

/* As in the child of a snapshot. */
static void a_parked_server_takes_a_new_caller(void **state)
{
    struct sink old;
    sink_take(&old, mux_open(caller.mux, &opening, NULL));
    assert_true(mux_park(caller.mux));
    settle();
    stream_send_data(served[0].stream, bytes_of_text("held back"));
    end_open(&caller);
    assert_false(mux_park(caller.mux));
    mux_rewire(server.mux, &server.wire);
    struct sink fresh;
    sink_take(&fresh, mux_open(caller.mux, &opening, NULL));
    settle();
    assert_true(served[0].ended);
    assert_int_equal(served_count, 2);
    assert_int_equal(fresh.data.size, 0);
    assert_int_equal(caller.broken.code, 0);
    sink_free(&old);
    sink_free(&fresh);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_paused_stream_holds_its_sender_and_no_other),
        TEST(a_clean_close_follows_all_that_was_sent),
        TEST(an_error_reaches_even_a_paused_stream),
        TEST(streams_past_the_limit_end_at_once),
        TEST(a_link_cut_inside_a_frame_recovers_and_delivers_nothing_false),
        TEST(junk_from_a_server_breaks_the_link),
        TEST(a_server_that_ignores_credit_breaks_the_link),
        TEST(a_server_that_lost_its_session_says_so),
        TEST(a_parked_link_is_replaced_and_loses_nothing),
        TEST(a_parked_server_takes_a_new_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
