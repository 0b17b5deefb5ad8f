#include "e2b/filters.h"
#include "unit.h"

static void expect_pair(const json_t *metadata, const char *key, const char *value)
{
    assert_non_null(json_object_get(metadata, key));
    assert_string_equal(json_string_value(json_object_get(metadata, key)), value);
}

static void metadata_is_decoded_twice_more(void **state)
{
    json_auto_t *metadata = json_object();
    struct error err;
    assert_true(e2b_parse_metadata("a%2520b=c%2526d&z=&plus=%252B+&share=5%", metadata, &err));
    assert_int_equal(json_object_size(metadata), 4);
    expect_pair(metadata, "a b", "c&d");
    expect_pair(metadata, "z", "");
    expect_pair(metadata, "plus", "+ ");
    expect_pair(metadata, "share", "5%");
    assert_false(e2b_parse_metadata("a=b&c", metadata, &err));
}

static void expect_time(const char *text, uint64_t expected)
{
    uint64_t unix_ms = 1;
    assert_true(e2b_parse_time(text, &unix_ms));
    assert_int_equal(unix_ms, expected);
}

static void times_have_fractions_and_zones(void **state)
{
    expect_time("2001-09-09T01:46:40Z", 1000000000000);
    expect_time("2001-09-09T01:46:40.5Z", 1000000000500);
    expect_time("2001-09-09T03:16:40.123456789+01:30", 1000000000123);
    expect_time("2001-09-08T20:46:40-05:00", 1000000000000);
    expect_time("1960-01-01T00:00:00Z", 0);
    uint64_t unix_ms = 0;
    assert_false(e2b_parse_time("", &unix_ms));
    assert_false(e2b_parse_time("2001-09-09T01:46:40", &unix_ms));
    assert_false(e2b_parse_time("2001-13-09T01:46:40Z", &unix_ms));
    assert_false(e2b_parse_time("2001-09-09T01:46:40Zx", &unix_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metadata_is_decoded_twice_more),
        cmocka_unit_test(times_have_fractions_and_zones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
