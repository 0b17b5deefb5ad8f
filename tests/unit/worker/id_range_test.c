#include "confine/id_range.h"

#include "common/core/memory.h"
#include "unit.h"

static void a_range_includes_both_ends(void **state)
{
    struct id_range range;
    assert_true(id_range_parse("70000-70001", &range));
    assert_false(id_range_holds(range, 69999));
    assert_true(id_range_holds(range, 70000));
    assert_true(id_range_holds(range, 70001));
    assert_false(id_range_holds(range, 70002));
    assert_true(id_range_parse("65536-2147483647", &range));
}

static void bad_ranges_are_refused(void **state)
{
    static const char *const bad[] = {"",
                                      "-",
                                      "70000",
                                      "70000-",
                                      "-70000",
                                      "70001-70000",
                                      "0-70000",
                                      "65534-70000",
                                      "70000-2147483648",
                                      "70000-70001-70002",
                                      "70000 - 70001"};
    struct id_range range;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(id_range_parse(bad[i], &range));
    }
}

static void a_user_namespace_must_have_all_of_it(void **state)
{
    struct id_range range = {70000, 10};
    assert_true(id_range_is_mapped(range, "         0          0 4294967295\n"));
    assert_true(id_range_is_mapped(range, "0 1000 1\n70000 200000 10\n"));
    assert_false(id_range_is_mapped(range, "0 1000 1\n70000 200000 9\n"));
    assert_false(id_range_is_mapped(range, "0 1000 1\n"));
    assert_false(id_range_is_mapped(range, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_includes_both_ends),
        cmocka_unit_test(bad_ranges_are_refused),
        cmocka_unit_test(a_user_namespace_must_have_all_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
