#include "journal.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "stand_ins.h"
#include "unit.h"

static const struct egress_binding no_binding;
static struct error err;

static struct journal new_journal(void)
{
    struct journal journal;
    assert_true(journal_open(&journal, memfd_create("journal", 0), &err));
    return journal;
}

static void the_log_keeps_the_newest_whole_and_printable(void **state)
{
    char text[2000] = {0};
    memset(text, '\n', sizeof(text) - 1);
    const struct egress_entry largest = {
        .name = text,
        .address = "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff",
        .request = text,
        .rule = text,
        .reason = text,
        .bytes_sent = UINT64_MAX,
        .bytes_received = UINT64_MAX,
    };
    struct journal journal = new_journal();
    for (int i = 0; i < JOURNAL_ENTRIES + 10; i++) {
        journal_log(&journal, &largest);
    }
    assert_true(journal_open(&journal, journal.fd, &err));
    AUTO_FREE struct egress_log_page *page =
        journal_read_log(&journal, &(struct egress_log_query){.after = 3, .limit = 2});
    assert_int_equal(page->dropped, 7);
    assert_int_equal(page->entries.count, 2);
    assert_int_equal(page->entries.items[0].sequence, 11);
    assert_int_equal(strspn(page->entries.items[0].request, "?"), EGRESS_LOG_TEXT_MAX);
    assert_true(page->more);
    journal_close(&journal);
}

static void a_newer_format_is_refused(void **state)
{
    struct journal journal = new_journal();
    journal.header.format++;
    journal_log(&journal, &(struct egress_entry){0});
    assert_false(journal_open(&journal, journal.fd, &err));
    assert_contains(err.message, "newer");
}

static void a_stand_in_never_changes_and_selects_one_name(void **state)
{
    const uint32_t derived = 0xf40c292c; /* FNV-1a of "a" is e40c292c */
    struct journal journal = new_journal();
    struct stand_ins table;
    stand_ins_open(&table, &journal);
    assert_int_equal(stand_ins_assign(&table, "a"), derived);
    /* These two have the same hash. */
    uint32_t first = stand_ins_assign(&table, "costarring");
    uint32_t second = stand_ins_assign(&table, "liquid");
    assert_int_equal(second, first + 1);
    stand_ins_close(&table);

    stand_ins_open(&table, &journal);
    assert_int_equal(stand_ins_assign(&table, "liquid"), second);
    assert_string_equal(stand_ins_find(&table, &no_binding, first), "costarring");
    for (int i = 0; i < JOURNAL_STAND_INS; i++) {
        char name[32];
        snprintf(name, sizeof(name), "%d.test", i);
        stand_ins_assign(&table, name);
    }
    assert_null(stand_ins_find(&table, &no_binding, first));
    assert_int_equal(map_count(&table.by_address), JOURNAL_STAND_INS);
    stand_ins_close(&table);
    journal_close(&journal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_keeps_the_newest_whole_and_printable),
        cmocka_unit_test(a_newer_format_is_refused),
        cmocka_unit_test(a_stand_in_never_changes_and_selects_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
