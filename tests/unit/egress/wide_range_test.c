#include "http/wide_range.h"

#include "common/core/memory.h"
#include "unit.h"

static void asks_for_a_margin_on_either_side(void **state)
{
    static const char *const cases[][2] = {
        {"bytes=50-59", "bytes=40-69"},
        {"bytes=3-3", "bytes=0-13"},
        {"bytes=50-", "bytes=40-"},
        {"bytes=-5", "bytes=-15"},
        {"bytes=50-18446744073709551615", "bytes=40-"},
        {"bytes=0-1,5-6", "none"},
        {"bytes=9-1", "none"},
        {"items=0-1", "none"},
        {NULL, "none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *wider = wide_range_ask(cases[i][0], 10);
        assert_string_equal(wider == NULL ? "none" : wider, cases[i][1]);
    }
}

static void answers_what_the_guest_asked(void **state)
{
    static const struct {
        const char *asked;
        const char *given;
        struct http_range answer;
    } cases[] = {
        {"bytes=50-59", "bytes 40-69/100", {206, 10, 10, "bytes 50-59/100"}},
        {"bytes=-5", "bytes 85-99/100", {206, 10, 5, "bytes 95-99/100"}},
        {"bytes=50-", "bytes 40-54/100", {206, 10, 5, "bytes 50-54/100"}},
        {"bytes=100-", "bytes 90-99/100", {416, 0, 0, "bytes */100"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct http_range answer;
        struct error err;
        assert_true(wide_range_narrow(cases[i].asked, cases[i].given, &answer, &err));
        assert_int_equal(answer.status, cases[i].answer.status);
        assert_int_equal(answer.offset, cases[i].answer.offset);
        assert_int_equal(answer.length, cases[i].answer.length);
        assert_string_equal(answer.content_range, cases[i].answer.content_range);
    }
}

static void refuses_another_range(void **state)
{
    static const char *const given[] = {"bytes 51-69/100", "bytes 0-49/100", "bytes 40-69/*", "",
                                        NULL};
    for (size_t i = 0; i < COUNT_OF(given); i++) {
        struct http_range answer;
        struct error err;
        assert_false(wide_range_narrow("bytes=50-59", given[i], &answer, &err));
        assert_int_equal(err.code, ERR_UPSTREAM);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asks_for_a_margin_on_either_side),
        cmocka_unit_test(answers_what_the_guest_asked),
        cmocka_unit_test(refuses_another_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
