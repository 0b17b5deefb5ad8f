/* Readers, and the pipes that feed them. */
#include "stream_pair.h"

#include <fcntl.h>
#include <unistd.h>

#include "process/output.h"

enum {
    SHORT_MS = 1,
    FOR_EVER_MS = 10 * PATIENCE_MS,
    EXIT_CODE = 3,
    PATTERN_PERIOD = 251,
};

static const struct error link_lost = {.code = ERR_DISCONNECTED};
static struct journal_budget budget;
static struct feed_options options;
static struct feed *feed;
static struct output *output;
static int process_stdout;
static size_t written;
static bool complete;

static void on_complete(void *context)
{
    complete = true;
    feed_finish(feed, &(struct process_exit){.status = EXIT_EXITED, .exit_code = EXIT_CODE});
}

static void exit_process(bool child_holds_pipe)
{
    if (!child_holds_pipe) {
        descriptor_release(&process_stdout);
    }
    output_finish(TAKE(output), on_complete, NULL);
}

static int set_up(void **state)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    journal_budget_init(&budget, 4 * JOURNAL_HISTORY);
    options = (struct feed_options){&budget, FOR_EVER_MS, FOR_EVER_MS};
    feed = feed_new(&options);
    output = output_new(ends[0], -1, feed);
    process_stdout = ends[1];
    written = 0;
    complete = false;
    return stream_pair_set_up(state);
}

static int tear_down(void **state)
{
    journal_release(feed_journal(feed));
    descriptor_release(&process_stdout);
    if (output != NULL) {
        exit_process(false);
    }
    RUN_UNTIL(complete);
    feed_release(feed);
    stream_pair_tear_down(state);
    assert_true(TAILQ_EMPTY(&budget.journals));
    return 0;
}

/* Writes a pattern until `total` is reached, and returns false if the pipe stays full. */
static bool write_up_to(size_t total)
{
    static uint8_t pattern[STREAM_CHUNK + PATTERN_PERIOD];
    for (size_t i = 0; i < sizeof(pattern); i++) {
        pattern[i] = i % PATTERN_PERIOD;
    }
    for (int refusals = 0; written < total && refusals < TURNS_TO_SETTLE; refusals++) {
        size_t size = total - written < STREAM_CHUNK ? total - written : STREAM_CHUNK;
        ssize_t taken = write(process_stdout, pattern + written % PATTERN_PERIOD, size);
        if (taken > 0) {
            written += (size_t)taken;
            refusals = 0;
        }
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    }
    run_until_quiet();
    return written == total;
}

static void attach(struct client *client, struct attach_request request)
{
    feed_attach(feed, client_open(client), &request);
    run_until_quiet();
}

static void attach_stalled_holder(struct client *client)
{
    attach(client, (struct attach_request){0});
    stream_pause(client->stream);
    assert_false(write_up_to(JOURNAL_HISTORY));
}

static void expect_the_rest(struct client *client, size_t offset)
{
    RUN_UNTIL(client->ended);
    assert_int_equal(client->gaps, 0);
    assert_int_equal(client->output.size, written - offset);
    for (size_t i = 0; i < client->output.size; i++) {
        assert_true(client->output.data[i] == (offset + i) % PATTERN_PERIOD);
    }
    assert_int_equal(client->exit.exit_code, EXIT_CODE);
    assert_false(client->exit.output_truncated);
    client_close(client, NULL);
}

static void the_first_reader_holds_the_process_and_loses_nothing(void **state)
{
    struct client holder;
    attach_stalled_holder(&holder);
    stream_resume(holder.stream);
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
    exit_process(false);
    expect_the_rest(&holder, 0);
}

static void other_readers_fall_behind_and_are_told(void **state)
{
    struct client observer;
    struct client holder;
    struct client second;
    attach(&observer, (struct attach_request){.observer = true});
    attach(&holder, (struct attach_request){0});
    attach(&second, (struct attach_request){0});
    stream_pause(observer.stream);
    stream_pause(second.stream);
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
    exit_process(false);
    expect_the_rest(&holder, 0);

    struct client *laggards[] = {&observer, &second};
    for (size_t i = 0; i < COUNT_OF(laggards); i++) {
        stream_resume(laggards[i]->stream);
        RUN_UNTIL(laggards[i]->ended);
        assert_int_equal(laggards[i]->gaps, 1);
        assert_true(laggards[i]->exit.output_truncated);
        client_close(laggards[i], NULL);
    }
}

static void a_dropped_holder_keeps_its_place_for_the_next(void **state)
{
    struct client client;
    attach(&client, (struct attach_request){0});
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
    client_close(&client, &link_lost);
    assert_false(write_up_to(4 * JOURNAL_HISTORY));

    size_t received = JOURNAL_HISTORY + 2 * MIB + 1;
    attach(&client, (struct attach_request){.offset = received});
    assert_true(write_up_to(4 * JOURNAL_HISTORY));
    exit_process(false);
    expect_the_rest(&client, received);
}

static void the_place_is_kept_only_for_the_grace(void **state)
{
    struct client holder;
    options.hold_grace_ms = SHORT_MS;
    attach_stalled_holder(&holder);
    client_close(&holder, &link_lost);
    RUN_UNTIL(!feed_journal(feed)->held);
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
}

static void a_deliberate_detach_frees_the_process_at_once(void **state)
{
    struct client holder;
    attach_stalled_holder(&holder);
    client_close(&holder, NULL);
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
}

static void a_reader_that_resumed_before_its_old_stream_ended_becomes_the_holder(void **state)
{
    struct client stale;
    struct client resumed;
    attach_stalled_holder(&stale);
    attach(&resumed, (struct attach_request){.offset = 1});
    stream_pause(resumed.stream);
    client_close(&stale, NULL);
    assert_false(write_up_to(2 * JOURNAL_HISTORY));

    stream_resume(resumed.stream);
    exit_process(false);
    expect_the_rest(&resumed, 1);
}

static void a_child_that_holds_the_pipe_neither_hangs_the_end_nor_blocks(void **state)
{
    struct client holder;
    attach_stalled_holder(&holder);
    exit_process(true);
    run_until_quiet();
    assert_false(complete);

    stream_resume(holder.stream);
    expect_the_rest(&holder, 0);
    uint64_t end = feed_journal(feed)->end;
    assert_true(write_up_to(2 * JOURNAL_HISTORY));
    assert_int_equal(feed_journal(feed)->end, end);
}

static void a_reader_can_start_or_stop_at_the_present_end(void **state)
{
    struct client past;
    struct client future;
    assert_true(write_up_to(2 * MIB));
    feed_attach(feed, client_open(&past), &(struct attach_request){.stop_at_end = true});
    stream_pause(past.stream);
    attach(&future, (struct attach_request){.from_now = true});
    assert_true(write_up_to(3 * MIB));

    stream_resume(past.stream);
    RUN_UNTIL(past.ended);
    assert_int_equal(past.output.size, 2 * MIB);
    assert_int_equal(past.exit.status, 0);
    client_close(&past, NULL);
    exit_process(false);
    expect_the_rest(&future, 2 * MIB);
}

static void the_journal_expires_once_nobody_is_reading(void **state)
{
    struct client client;
    options.retention_ms = SHORT_MS;
    assert_true(write_up_to(2 * MIB));
    feed_attach(feed, client_open(&client), &(struct attach_request){.observer = true});
    stream_pause(client.stream);
    exit_process(false);
    RUN_UNTIL(complete);
    uint64_t expiry = clock_steady_ms() + 10 * SHORT_MS;
    RUN_UNTIL(clock_steady_ms() > expiry);
    stream_resume(client.stream);
    expect_the_rest(&client, 0);
    RUN_UNTIL(budget.used == 0);

    attach(&client, (struct attach_request){0});
    RUN_UNTIL(client.ended);
    assert_int_equal(client.gaps, 1);
    assert_int_equal(client.position.offset, 2 * MIB);
    assert_int_equal(client.exit.exit_code, EXIT_CODE);
    assert_true(client.exit.output_truncated);
    client_close(&client, NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_reader_holds_the_process_and_loses_nothing),
        TEST(other_readers_fall_behind_and_are_told),
        TEST(a_dropped_holder_keeps_its_place_for_the_next),
        TEST(the_place_is_kept_only_for_the_grace),
        TEST(a_deliberate_detach_frees_the_process_at_once),
        TEST(a_reader_that_resumed_before_its_old_stream_ended_becomes_the_holder),
        TEST(a_child_that_holds_the_pipe_neither_hangs_the_end_nor_blocks),
        TEST(a_reader_can_start_or_stop_at_the_present_end),
        TEST(the_journal_expires_once_nobody_is_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
