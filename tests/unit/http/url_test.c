#include "common/core/memory.h"
#include "common/http/url.h"
#include "unit.h"

static void decodes_plus_only_when_asked(void **state)
{
    AUTO_FREE char *in_path = url_decode(bytes_of_text("a+b%2fc%2525"), false);
    assert_string_equal(in_path, "a+b/c%25");
    AUTO_FREE char *in_query = url_decode(bytes_of_text("a+b%2B"), true);
    assert_string_equal(in_query, "a b+");
}

static void refuses_bad_escapes_and_nul(void **state)
{
    static const char *const texts[] = {"%", "a%2", "%g0", "%+1", "%00"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_null(url_decode(bytes_of_text(texts[i]), false));
    }
    assert_null(url_decode(BYTES_OF("%20", 2), false));
    assert_null(url_decode(BYTES_OF("a\0b", 3), false));
}

static void encodes_every_byte_reversibly(void **state)
{
    char text[UINT8_MAX + 1] = "";
    for (int i = 0; i < UINT8_MAX; i++) {
        text[i] = (char)(i + 1);
    }
    AUTO_FREE char *encoded = url_encode(text);
    assert_contains(encoded, "%2C-.%2F0123456789%3A");
    AUTO_FREE char *decoded = url_decode(bytes_of_text(encoded), true);
    assert_string_equal(decoded, text);
}

static void parses_a_query(void **state)
{
    struct url_query query = {0};
    struct error err;
    assert_true(url_query_parse("a=1&&flag&b%20c=x%26y=z&a=2&empty=&", &query, &err));
    assert_int_equal(query.count, 5);
    assert_string_equal(url_query_get(&query, "a"), "1");
    assert_string_equal(url_query_get(&query, "flag"), "");
    assert_string_equal(url_query_get(&query, "b c"), "x&y=z");
    assert_string_equal(url_query_get(&query, "empty"), "");
    assert_null(url_query_get(&query, "absent"));
    url_query_free(&query);
}

static void keeps_nothing_of_a_bad_query(void **state)
{
    struct url_query query = {0};
    struct error err;
    assert_false(url_query_parse("a=1&b=%zz", &query, &err));
    assert_int_equal(query.count, 0);

    AUTO_BUFFER endless = {0};
    for (int i = 0; i < 1000; i++) {
        buffer_append_text(&endless, "a=1&");
    }
    assert_false(url_query_parse(buffer_text(&endless), &query, &err));
    assert_contains(err.message, "parameters");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodes_plus_only_when_asked),
        cmocka_unit_test(refuses_bad_escapes_and_nul),
        cmocka_unit_test(encodes_every_byte_reversibly),
        cmocka_unit_test(parses_a_query),
        cmocka_unit_test(keeps_nothing_of_a_bad_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
