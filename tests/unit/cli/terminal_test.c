#include "unit.h"

#include "common/core/memory.h"
#include "terminal/printable.h"
#include "terminal/table.h"

static void assert_printed(const char *text, size_t max_width, const char *shown, size_t width)
{
    AUTO_BUFFER out = {0};
    assert_int_equal(printable_append(&out, text, max_width), width);
    assert_string_equal(buffer_text(&out), shown);
}

static void nothing_can_steer_the_terminal(void **state)
{
    assert_printed("a\033[2J\r\n\x7f", 80, "a\\x1b[2J\\x0d\\n\\x7f", 18);
    assert_printed("\xc2\x9b", 80, "\\u009b", 6);
    assert_printed("\u202e\u202c", 80, "\\u202e\\u202c", 12);
    assert_printed("\xff\xe6\x97", 80, "\\xff\\xe6\\x97", 12);
}

static void width_is_counted_in_columns(void **state)
{
    assert_printed("é日本", 5, "é日本", 5);
    assert_printed("日本語日本語", 8, "日本...", 7);
}

static void columns_line_up(void **state)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    struct table *table = table_new((const char *[]){"NAME", "N", NULL});
    table_add(table, "日本語");
    table_add(table, "%d", 1);
    table_add(table, "%s", "");
    table_add(table, "a\tb");
    table_finish(table, out);
    fclose(out);
    assert_string_equal(text, "NAME     N\n日本語   1\n-        a\\tb\n");
}

static void sizes_and_ages_are_short(void **state)
{
    assert_string_equal(phrase_of_size(0).text, "0 B");
    assert_string_equal(phrase_of_size(512 * MIB).text, "512 MiB");
    assert_string_equal(phrase_of_size(1536 * MIB).text, "1.5 GiB");
    assert_string_equal(phrase_of_age("1970-01-01T00:01:00.000Z", 359000).text, "4m ago");
    assert_string_equal(phrase_of_age("1970-01-01T00:01:00.000Z", 0).text, "0s ago");
    assert_string_equal(phrase_of_age("", 0).text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_can_steer_the_terminal),
        cmocka_unit_test(width_is_counted_in_columns),
        cmocka_unit_test(columns_line_up),
        cmocka_unit_test(sizes_and_ages_are_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
