#include "unit.h"

#include "common/core/memory.h"
#include "process/journal.h"

static struct journal_budget budget;
static struct journal journal;

static int set_up(void **state)
{
    journal_budget_init(&budget, 4 * JOURNAL_HISTORY);
    journal_init(&journal, &budget);
    return 0;
}

static int tear_down(void **state)
{
    journal_destroy(&journal);
    assert_int_equal(budget.used, 0);
    return 0;
}

static void write_text(enum part_kind kind, const char *text)
{
    journal_append(&journal, kind, bytes_of_text(text));
}

static void write_chunks(struct journal *target, size_t total)
{
    for (size_t written = 0; written < total; written += STREAM_CHUNK) {
        journal_adopt(target, PART_STDOUT, NEW_ARRAY(uint8_t, STREAM_CHUNK), STREAM_CHUNK);
    }
}

static void expect_piece(struct output_position *position, uint64_t sequence, enum part_kind kind,
                         const char *text)
{
    struct journal_piece piece;
    assert_int_equal(position->sequence, sequence);
    assert_true(journal_read(&journal, position, &piece));
    assert_int_equal(piece.kind, kind);
    assert_int_equal(piece.bytes.size, strlen(text));
    assert_memory_equal(piece.bytes.data, text, strlen(text));
}

static void an_empty_journal_costs_nothing_and_has_no_gap(void **state)
{
    struct output_position position = journal_seek(&journal, 0);
    struct journal_piece piece;
    assert_false(position.gap);
    assert_int_equal(position.sequence, 1);
    assert_false(journal_read(&journal, &position, &piece));
    assert_null(journal.records.memory);
}

static void unseen_writes_of_one_kind_share_a_record(void **state)
{
    write_text(PART_STDOUT, "a");
    write_text(PART_STDOUT, "b");
    write_text(PART_STDERR, "c");
    write_text(PART_STDOUT, "d");

    struct output_position position = journal_seek(&journal, 0);
    expect_piece(&position, 1, PART_STDOUT, "ab");
    expect_piece(&position, 2, PART_STDERR, "c");
    expect_piece(&position, 3, PART_STDOUT, "d");
    assert_int_equal(position.offset, 4);
}

static void a_record_that_was_sent_never_changes(void **state)
{
    write_text(PART_STDOUT, "one");
    struct output_position first = journal_seek(&journal, 0);
    expect_piece(&first, 1, PART_STDOUT, "one");
    write_text(PART_STDOUT, "two");
    expect_piece(&first, 2, PART_STDOUT, "two");

    struct output_position second = journal_seek(&journal, 0);
    expect_piece(&second, 1, PART_STDOUT, "one");
    expect_piece(&second, 2, PART_STDOUT, "two");
}

static void a_reader_at_the_end_gets_only_what_follows(void **state)
{
    write_text(PART_STDOUT, "old");
    struct output_position position = journal_seek(&journal, 3);
    write_text(PART_STDOUT, "new");
    assert_false(position.gap);
    expect_piece(&position, 2, PART_STDOUT, "new");
}

static void a_reader_can_resume_inside_a_record(void **state)
{
    write_text(PART_STDOUT, "first");
    write_text(PART_STDERR, "second");
    struct output_position position = journal_seek(&journal, 8);
    assert_false(position.gap);
    expect_piece(&position, 2, PART_STDERR, "ond");
}

static void no_record_outgrows_a_chunk(void **state)
{
    write_chunks(&journal, STREAM_CHUNK);
    write_text(PART_STDOUT, "x");
    struct output_position position = journal_seek(&journal, STREAM_CHUNK);
    expect_piece(&position, 2, PART_STDOUT, "x");
}

static void an_offset_beyond_the_end_replays_with_a_gap(void **state)
{
    write_text(PART_STDOUT, "all");
    struct output_position position = journal_seek(&journal, 4);
    assert_true(position.gap);
    expect_piece(&position, 1, PART_STDOUT, "all");
}

static void the_oldest_output_goes_first(void **state)
{
    write_chunks(&journal, 2 * JOURNAL_HISTORY);
    assert_false(journal_is_full(&journal));
    assert_in_range(journal.end - journal.start, JOURNAL_HISTORY - STREAM_CHUNK, JOURNAL_HISTORY);

    struct output_position position = journal_seek(&journal, 0);
    assert_true(position.gap);
    assert_int_equal(position.offset, journal.start);
    assert_int_equal(position.sequence, journal.start / STREAM_CHUNK + 1);
    assert_false(journal_seek(&journal, journal.start).gap);
}

static void tiny_records_count_their_overhead(void **state)
{
    for (size_t i = 0; i < JOURNAL_HISTORY / 32; i++) {
        write_text(i % 2 == 0 ? PART_STDOUT : PART_STDERR, "x");
    }
    assert_true(journal.start > 0);
    assert_true(journal.records.capacity < JOURNAL_HISTORY);
}

static void a_hold_stops_the_writer_and_keeps_its_output(void **state)
{
    journal_hold(&journal, 0);
    write_chunks(&journal, JOURNAL_LEAD - STREAM_CHUNK);
    assert_false(journal_is_full(&journal));
    write_chunks(&journal, STREAM_CHUNK);
    assert_true(journal_is_full(&journal));

    write_chunks(&journal, JOURNAL_HISTORY);
    assert_int_equal(journal.start, 0);

    journal_hold(&journal, journal.end - 1);
    assert_false(journal_is_full(&journal));
    journal_hold(&journal, 0);
    journal_release(&journal);
    assert_false(journal_is_full(&journal));
}

static void finished_journals_give_way_first_and_then_the_largest(void **state)
{
    struct journal large;
    struct journal finished;
    budget.limit = 4 * MIB;
    journal_init(&large, &budget);
    journal_init(&finished, &budget);
    write_chunks(&large, 3 * MIB);
    write_chunks(&finished, MIB / 2);
    journal_finish(&finished);

    write_chunks(&journal, MIB / 2 + STREAM_CHUNK);
    assert_true(finished.start > 0);
    assert_int_equal(large.start, 0);

    write_chunks(&journal, MIB);
    assert_int_equal(finished.start, finished.end);
    assert_true(large.start > 0);
    assert_int_equal(journal.start, 0);
    assert_true(budget.used <= budget.limit);
    journal_destroy(&large);
    journal_destroy(&finished);
}

static void a_spent_budget_loses_nothing_for_readers_who_keep_up(void **state)
{
    struct journal held;
    budget.limit = STREAM_CHUNK;
    journal_init(&held, &budget);
    journal_hold(&held, 0);
    write_chunks(&held, STREAM_CHUNK);
    assert_true(journal_is_full(&held));

    struct output_position position = journal_seek(&journal, 0);
    write_text(PART_STDOUT, "one");
    expect_piece(&position, 1, PART_STDOUT, "one");
    write_text(PART_STDOUT, "two");
    expect_piece(&position, 2, PART_STDOUT, "two");
    assert_int_equal(held.start, 0);

    journal_hold(&held, held.end);
    assert_false(journal_is_full(&held));
    journal_destroy(&held);
}

static void a_cleared_journal_keeps_its_offsets(void **state)
{
    write_text(PART_STDOUT, "gone");
    journal_clear(&journal);
    assert_int_equal(budget.used, 0);

    struct output_position position = journal_seek(&journal, 0);
    assert_true(position.gap);
    assert_int_equal(position.offset, 4);
    assert_int_equal(position.sequence, 2);
    assert_false(journal_seek(&journal, 4).gap);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_empty_journal_costs_nothing_and_has_no_gap),
        TEST(unseen_writes_of_one_kind_share_a_record),
        TEST(a_record_that_was_sent_never_changes),
        TEST(a_reader_at_the_end_gets_only_what_follows),
        TEST(a_reader_can_resume_inside_a_record),
        TEST(no_record_outgrows_a_chunk),
        TEST(an_offset_beyond_the_end_replays_with_a_gap),
        TEST(the_oldest_output_goes_first),
        TEST(tiny_records_count_their_overhead),
        TEST(a_hold_stops_the_writer_and_keeps_its_output),
        TEST(finished_journals_give_way_first_and_then_the_largest),
        TEST(a_spent_budget_loses_nothing_for_readers_who_keep_up),
        TEST(a_cleared_journal_keeps_its_offsets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
