#include "unit.h"

#include <sys/param.h>

#include "common/core/excerpt.h"

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz";

static void expect_excerpt(size_t length, const char *kept, uint64_t dropped)
{
    for (size_t piece = 1; piece <= sizeof(alphabet); piece++) {
        struct excerpt excerpt = {.limit = 8};
        for (size_t at = 0; at < length; at += piece) {
            excerpt_add(&excerpt, BYTES_OF(alphabet + at, MIN(piece, length - at)));
        }
        struct bytes joined = excerpt_join(&excerpt);
        assert_int_equal(joined.size, strlen(kept));
        assert_memory_equal(joined.data, kept, joined.size);
        assert_int_equal(excerpt.dropped, dropped);
        excerpt_free(&excerpt);
    }
}

static void keeps_all_that_fits(void **state)
{
    expect_excerpt(0, "", 0);
    expect_excerpt(3, "abc", 0);
    expect_excerpt(8, "abcdefgh", 0);
}

static void keeps_head_and_tail_however_the_output_is_cut(void **state)
{
    expect_excerpt(9, "abcdfghi", 1);
    expect_excerpt(26, "abcdwxyz", 18);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_all_that_fits),
        cmocka_unit_test(keeps_head_and_tail_however_the_output_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
