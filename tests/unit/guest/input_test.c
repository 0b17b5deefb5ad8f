#include "stream_pair.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "process/input.h"
#include "process/terminal.h"

static struct input *input;
static int process_stdin;
static struct buffer received;
static struct client client;
static uint8_t more_than_a_pipe[4 * STREAM_CHUNK];

static int set_up(void **state)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    process_stdin = ends[0];
    input = input_new(ends[1], false);
    stream_pair_set_up(state);
    input_attach(input, client_open(&client));
    return 0;
}

static int tear_down(void **state)
{
    client_close(&client, NULL);
    input_free(TAKE(input));
    descriptor_release(&process_stdin);
    buffer_free(&received);
    return stream_pair_tear_down(state);
}

/* Reads as the process would, and returns true at the end of its input. */
static bool process_reads(void)
{
    ssize_t size = read(process_stdin, buffer_reserve(&received, STREAM_CHUNK), STREAM_CHUNK);
    received.size += size > 0 ? (size_t)size : 0;
    return size == 0;
}

static void send_more_than_fits(void)
{
    stream_send(client.stream, PART_DATA, BYTES_OF(more_than_a_pipe, sizeof(more_than_a_pipe)));
    run_until_quiet();
    assert_int_equal(client.acks, 0);
}

static void each_part_is_acknowledged_and_eof_closes(void **state)
{
    stream_send(client.stream, PART_DATA, bytes_of_text("hello"));
    stream_send(client.stream, PART_DATA, NO_BYTES);
    stream_send(client.stream, PART_EOF, NO_BYTES);
    RUN_UNTIL(process_reads() && client.ended);
    assert_string_equal(buffer_text(&received), "hello");
    assert_int_equal(client.acks, 3);
    assert_int_equal(client.failure, 0);
}

static void parts_of_other_streams_wait_their_turn(void **state)
{
    struct client other;
    send_more_than_fits();
    input_attach(input, client_open(&other));
    stream_send(other.stream, PART_DATA, bytes_of_text("last"));
    stream_send(other.stream, PART_EOF, NO_BYTES);
    run_until_quiet();
    assert_int_equal(other.acks, 0);

    RUN_UNTIL(process_reads() && other.ended);
    assert_string_equal(buffer_text(&received) + sizeof(more_than_a_pipe), "last");
    assert_int_equal(client.acks, 1);
    client_close(&other, NULL);

    stream_send(client.stream, PART_DATA, bytes_of_text("too late"));
    RUN_UNTIL(client.ended);
    assert_int_equal(client.failure, ERR_CONFLICT);
}

static void a_process_that_closes_stdin_fails_the_waiting_part(void **state)
{
    send_more_than_fits();
    descriptor_release(&process_stdin);
    RUN_UNTIL(client.ended);
    assert_int_equal(client.failure, ERR_CONFLICT);
}

static void an_exit_fails_the_waiting_part(void **state)
{
    send_more_than_fits();
    input_free(TAKE(input));
    RUN_UNTIL(client.ended);
    assert_int_equal(client.failure, ERR_NO_PROCESS);
}

static void an_exit_does_not_fail_input_that_was_taken(void **state)
{
    stream_send(client.stream, PART_DATA, bytes_of_text("quit\n"));
    RUN_UNTIL(!process_reads() && received.size > 0);
    input_free(TAKE(input));
    stream_send(client.stream, PART_EOF, NO_BYTES);
    RUN_UNTIL(client.ended);
    assert_int_equal(client.acks, 2);
    assert_int_equal(client.failure, 0);
}

static void only_a_terminal_has_a_size_and_it_has_no_eof(void **state)
{
    struct error err;
    assert_false(input_resize(input, &(struct terminal_size){90, 30}, &err));

    int master = -1;
    AUTO_CLOSE int slave = -1;
    assert_true(terminal_open(&(struct terminal_size){120, 40}, &master, &slave, &err));
    struct input *terminal = input_new(master, true);
    assert_true(input_resize(terminal, &(struct terminal_size){90, 30}, &err));
    assert_false(input_resize(terminal, &(struct terminal_size){65536, 30}, &err));
    struct winsize window;
    assert_int_equal(ioctl(slave, TIOCGWINSZ, &window), 0);
    assert_int_equal(window.ws_col, 90);
    assert_int_equal(window.ws_row, 30);

    struct client typist;
    input_attach(terminal, client_open(&typist));
    stream_send(typist.stream, PART_EOF, NO_BYTES);
    RUN_UNTIL(typist.ended);
    assert_int_equal(typist.failure, ERR_INVALID);
    client_close(&typist, NULL);
    input_free(terminal);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_part_is_acknowledged_and_eof_closes),
        TEST(parts_of_other_streams_wait_their_turn),
        TEST(a_process_that_closes_stdin_fails_the_waiting_part),
        TEST(an_exit_fails_the_waiting_part),
        TEST(an_exit_does_not_fail_input_that_was_taken),
        TEST(only_a_terminal_has_a_size_and_it_has_no_eof),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
