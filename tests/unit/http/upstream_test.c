/* A server that answers, and goes at once. */
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/http/upstream.h"

static void ignore(void *context)
{
}

static void note_close(void *is_closed, const struct error *err)
{
    *(bool *)is_closed = true;
}

/* The loop takes a connection's turn before it polls, so more body makes a write meet the break. */
static struct http_call *call_answered(bool is_http2, struct bytes answer, struct bytes more_body)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    bool is_closed = false;
    struct http_upstream *upstream = http_upstream_open(&(struct http_upstream_options){
        .fd = ends[0],
        .is_plain_http2 = is_http2,
        .on_ready = ignore,
        .on_closed = note_close,
        .context = &is_closed,
    });
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);

    struct error err;
    struct http_client_request request = {
        .method = "PUT", .target = "/", .host = "origin", .content_length = HTTP_STREAMED};
    struct http_call *call = http_call_start(upstream, &request, ignore, NULL, &err);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    assert_int_equal(write(ends[1], answer.data, answer.size), answer.size);
    close(ends[1]);
    http_call_write(call, more_body);
    while (!is_closed) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }
    return call;
}

static void expect_early_answer(struct bytes more_body)
{
    struct bytes answer = bytes_of_text("HTTP/1.1 413 \r\ncontent-length: 9\r\n\r\ntoo large");
    struct http_call *call = call_answered(false, answer, more_body);
    assert_true(call->has_ended);
    assert_int_equal(call->head.status, 413);
    assert_string_equal(buffer_text(&call->body), "too large");
    http_call_free(call);
}

static void the_answer_survives_a_break_that_a_write_meets(void **state)
{
    expect_early_answer(bytes_of_text("more of the body"));
}

static void the_answer_survives_a_break_that_a_poll_meets(void **state)
{
    expect_early_answer(NO_BYTES);
}

static void expect_http2_failure(struct bytes answer, const char *cause)
{
    struct bytes more_bodies[] = {NO_BYTES, bytes_of_text("more of the body")};
    for (size_t i = 0; i < COUNT_OF(more_bodies); i++) {
        struct http_call *call = call_answered(true, answer, more_bodies[i]);
        assert_true(call->has_failed);
        assert_contains(call->err.message, cause);
        http_call_free(call);
    }
}

/* A frame is its size in three bytes, its type, its flags, its stream in four, and its payload. */
#define SETTINGS "\0\0\0\4\0\0\0\0\0"
#define AFTER_SETTINGS(frame) BYTES_OF(SETTINGS frame, sizeof(SETTINGS frame) - 1)

static void a_mistake_in_http2_is_named_though_the_server_has_gone(void **state)
{
    struct bytes status_999 = AFTER_SETTINGS("\0\0\5\1\4\0\0\0\1\10\003999");
    expect_http2_failure(status_999, "the response is not valid HTTP/2");
    struct bytes data_on_no_stream = AFTER_SETTINGS("\0\0\0\0\0\0\0\0\0");
    expect_http2_failure(data_on_no_stream, "not valid HTTP/2: PROTOCOL_ERROR");
    struct bytes unknown_header_index = AFTER_SETTINGS("\0\0\1\1\4\0\0\0\1\376");
    expect_http2_failure(unknown_header_index, "badly compressed");
    struct bytes its_own_reset = AFTER_SETTINGS("\0\0\4\3\0\0\0\0\1\0\0\0\2");
    expect_http2_failure(its_own_reset, "reset with INTERNAL_ERROR");
    expect_http2_failure(AFTER_SETTINGS(""), "ended too soon");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_answer_survives_a_break_that_a_write_meets),
        cmocka_unit_test(the_answer_survives_a_break_that_a_poll_meets),
        cmocka_unit_test(a_mistake_in_http2_is_named_though_the_server_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
