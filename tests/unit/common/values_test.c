/* Numbers, durations, encodings, ids and errors. */
#include "unit.h"

#include <errno.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/encoding.h"
#include "common/host/id.h"

static void durations_are_exact(void **state)
{
    static const struct {
        const char *text;
        uint64_t milliseconds;
    } good[] = {{"30s", 30000},    {"1.5m", 90000}, {"0.1s", 100},
                {"0.0000001s", 1}, {"2h", 7200000}, {"999999999d", 86399999913600000}};
    static const char *const bad[] = {"",    "5",   "s",    "0s",  "0.0s", "-1s",
                                      "1.s", ".5s", "10ms", "1 s", "1e3s", "1000000000s"};
    uint64_t milliseconds = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(text_to_duration(good[i].text, &milliseconds));
        assert_int_equal(milliseconds, good[i].milliseconds);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(text_to_duration(bad[i], &milliseconds));
    }
}

static void numbers_are_digits_within_a_bound(void **state)
{
    uint64_t number = 0;
    assert_true(text_to_number("18446744073709551615", UINT64_MAX, &number));
    assert_true(number == UINT64_MAX);
    assert_false(text_to_number("18446744073709551616", UINT64_MAX, &number));
    assert_false(text_to_number("11", 10, &number));
    assert_false(text_to_number("+1", 10, &number));
    assert_false(text_to_number("", 10, &number));
}

static void base64_is_strict(void **state)
{
    AUTO_BUFFER out = {0};
    base64_encode(bytes_of_text("hi\xff!"), &out);
    assert_string_equal(buffer_text(&out), "aGn/IQ==");
    buffer_free(&out);
    static const char *const bad[] = {"aGk", "aG=k", "a===", "    aGk=", "aGkK\n\n\n\n", "aG-_"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(base64_decode(bytes_of_text(bad[i]), &out));
    }
    assert_true(base64_decode(bytes_of_text("aGn/IQ=="), &out));
    assert_string_equal(buffer_text(&out), "hi\xff!");
}

static void base64_of_any_length_decodes_to_itself(void **state)
{
    uint8_t bytes[300];
    for (size_t i = 0; i < sizeof(bytes); i++) {
        bytes[i] = (uint8_t)(i * 167);
    }
    for (size_t size = 1; size <= sizeof(bytes); size++) {
        AUTO_BUFFER text = {0};
        AUTO_BUFFER decoded = {0};
        buffer_append_text(&text, "!");
        base64_encode(BYTES_OF(bytes, size), &text);
        assert_true(base64_decode(bytes_after(buffer_bytes(&text), 1), &decoded));
        assert_int_equal(decoded.size, size);
        assert_memory_equal(decoded.data, bytes, size);
    }
}

static void only_what_is_not_utf8_is_replaced(void **state)
{
    AUTO_BUFFER out = {0};
    utf8_repair(bytes_of_text("é🙂|\xc0\x80|\xed\xa0\x80|\xe6\x97"), &out);
    assert_string_equal(buffer_text(&out), "é🙂|��|���|��");
}

static void ids_sort_by_age(void **state)
{
    struct id last = id_new("sbx_");
    for (int i = 0; i < 10000; i++) {
        struct id before = id_at("sbx_", clock_unix_ms());
        struct id next = id_new("sbx_");
        assert_true(strcmp(before.text, next.text) < 0);
        assert_true(strcmp(next.text, id_at("sbx_", clock_unix_ms() + 1000).text) < 0);
        assert_true(id_is_valid(next.text, "sbx_"));
        assert_true(strcmp(last.text, next.text) < 0);
        last = next;
    }
    assert_false(id_is_valid(last.text, "op_"));
    assert_false(id_is_valid("sbx_1", "sbx_"));
}

static void digests_and_times_have_their_standard_form(void **state)
{
    assert_string_equal(digest_sha256(bytes_of_text("abc")).hex,
                        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_string_equal(clock_format(1700000000007).text, "2023-11-14T22:13:20.007Z");
}

static void an_error_keeps_its_code_as_context_is_added(void **state)
{
    struct error err;
    error_system(&err, ENOSPC, "cannot write %s", "a");
    error_wrap(&err, "job %d", 7);
    assert_int_equal(err.code, ERR_DISK_FULL);
    assert_string_equal(err.message, "job 7: cannot write a: No space left on device");
    assert_int_equal(error_kind_of(100000)->code, ERR_INTERNAL);
}

static void expect_time(const char *text, uint64_t expected)
{
    uint64_t unix_ms = 1;
    assert_true(clock_parse(text, &unix_ms));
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
    assert_false(clock_parse("", &unix_ms));
    assert_false(clock_parse("2001-09-09T01:46:40", &unix_ms));
    assert_false(clock_parse("2001-13-09T01:46:40Z", &unix_ms));
    assert_false(clock_parse("2001-09-09T01:46:40Zx", &unix_ms));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_have_fractions_and_zones),
        cmocka_unit_test(durations_are_exact),
        cmocka_unit_test(numbers_are_digits_within_a_bound),
        cmocka_unit_test(base64_is_strict),
        cmocka_unit_test(base64_of_any_length_decodes_to_itself),
        cmocka_unit_test(only_what_is_not_utf8_is_replaced),
        cmocka_unit_test(ids_sort_by_age),
        cmocka_unit_test(digests_and_times_have_their_standard_form),
        cmocka_unit_test(an_error_keeps_its_code_as_context_is_added),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
