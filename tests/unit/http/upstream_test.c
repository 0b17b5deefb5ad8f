/* A server that answers before it has read the request, and goes. */
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

#include "common/http/upstream.h"

static void ignore(void *context)
{
}

static void note_close(void *is_closed, const struct error *err)
{
    *(bool *)is_closed = true;
}

/* The loop takes a connection's turn before it polls, so more body makes a write meet the break. */
static void expect_early_answer(struct bytes more_body)
{
    static const char answer[] = "HTTP/1.1 413 \r\ncontent-length: 9\r\n\r\ntoo large";
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    bool is_closed = false;
    struct http_upstream *upstream = http_upstream_open(&(struct http_upstream_options){
        .fd = ends[0], .on_ready = ignore, .on_closed = note_close, .context = &is_closed});
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);

    struct error err;
    struct http_client_request request = {
        .method = "PUT", .target = "/", .host = "origin", .content_length = HTTP_STREAMED};
    struct http_call *call = http_call_start(upstream, &request, ignore, NULL, &err);
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    assert_int_equal(write(ends[1], answer, sizeof(answer) - 1), sizeof(answer) - 1);
    close(ends[1]);
    http_call_write(call, more_body);
    while (!is_closed) {
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    }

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_answer_survives_a_break_that_a_write_meets),
        cmocka_unit_test(the_answer_survives_a_break_that_a_poll_meets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
