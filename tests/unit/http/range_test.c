#include "common/core/memory.h"
#include "common/http/range.h"
#include "unit.h"

static void assert_selects(const char *header, uint64_t size, struct http_range expected)
{
    struct http_range range = http_range_select(header, size);
    assert_int_equal(range.status, expected.status);
    assert_int_equal(range.offset, expected.offset);
    assert_int_equal(range.length, expected.length);
    assert_string_equal(range.content_range, expected.content_range);
}

static void selects_a_part(void **state)
{
    assert_selects("bytes=0-0", 10, (struct http_range){206, 0, 1, "bytes 0-0/10"});
    assert_selects("Bytes=2-4", 10, (struct http_range){206, 2, 3, "bytes 2-4/10"});
    assert_selects("bytes=9-", 10, (struct http_range){206, 9, 1, "bytes 9-9/10"});
    assert_selects("bytes=-3", 10, (struct http_range){206, 7, 3, "bytes 7-9/10"});
}

static void stops_at_the_ends(void **state)
{
    assert_selects("bytes=-99", 10, (struct http_range){206, 0, 10, "bytes 0-9/10"});
    assert_selects("bytes=5-18446744073709551615", 10,
                   (struct http_range){206, 5, 5, "bytes 5-9/10"});
}

static void refuses_a_part_that_is_not_there(void **state)
{
    assert_selects("bytes=10-", 10, (struct http_range){416, 0, 0, "bytes */10"});
    assert_selects("bytes=-0", 10, (struct http_range){416, 0, 0, "bytes */10"});
    assert_selects("bytes=0-", 0, (struct http_range){416, 0, 0, "bytes */0"});
}

static void selects_the_whole_for_anything_else(void **state)
{
    static const char *const headers[] = {
        NULL,        "",          "bytes=",    "bytes=-",       "bytes=5",
        "bytes=5-4", "bytes=a-b", "lines=1-2", "bytes=0-1,3-4", "bytes=--1",
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        assert_selects(headers[i], 10, (struct http_range){200, 0, 10, ""});
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selects_a_part),
        cmocka_unit_test(stops_at_the_ends),
        cmocka_unit_test(refuses_a_part_that_is_not_there),
        cmocka_unit_test(selects_the_whole_for_anything_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
