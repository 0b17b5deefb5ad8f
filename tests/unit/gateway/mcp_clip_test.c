#include "unit.h"

#include "mcp/clip.h"

static void assert_clipped(const char *text, uint64_t dropped, size_t limit, const char *expected)
{
    AUTO_BUFFER out = {0};
    clip_append(&out, bytes_of_text(text), dropped, limit);
    assert_string_equal(buffer_text(&out), expected);
}

static void what_fits_is_kept_as_whole_lines(void **state)
{
    assert_clipped("", 0, 4, "");
    assert_clipped("abcd", 0, 4, "abcd\n");
    assert_clipped("abc\n", 0, 4, "abc\n");
}

static void the_middle_is_counted_with_what_was_dropped_before(void **state)
{
    assert_clipped("abcde", 0, 4, "ab\n[... 1 bytes are left out here ...]\nde\n");
    assert_clipped("abcdef", 10, 4, "ab\n[... 12 bytes are left out here ...]\nef\n");
    assert_clipped("abcd", 10, 100, "ab\n[... 10 bytes are left out here ...]\ncd\n");
}

static void no_character_is_cut_through(void **state)
{
    assert_clipped("a日本語z", 0, 6, "a\n[... 9 bytes are left out here ...]\nz\n");
    assert_clipped("🙂🙂🙂", 0, 8, "🙂\n[... 4 bytes are left out here ...]\n🙂\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_kept_as_whole_lines),
        cmocka_unit_test(the_middle_is_counted_with_what_was_dropped_before),
        cmocka_unit_test(no_character_is_cut_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
