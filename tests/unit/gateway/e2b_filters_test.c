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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(metadata_is_decoded_twice_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
