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

static void a_narrowed_one_is_as_if_it_always_had_that_limit(void **state)
{
    for (size_t before = 0; before <= 20; before++) {
        struct excerpt excerpt = {.limit = 20};
        excerpt_add(&excerpt, BYTES_OF(alphabet, before));
        excerpt_narrow(&excerpt, 8);
        excerpt_add(&excerpt, bytes_of_text(alphabet + before));
        assert_int_equal(excerpt_size(&excerpt), 8);
        assert_memory_equal(excerpt_join(&excerpt).data, "abcdwxyz", 8);
        assert_int_equal(excerpt.dropped, 18);
        excerpt_free(&excerpt);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_all_that_fits),
        cmocka_unit_test(keeps_head_and_tail_however_the_output_is_cut),
        cmocka_unit_test(a_narrowed_one_is_as_if_it_always_had_that_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
