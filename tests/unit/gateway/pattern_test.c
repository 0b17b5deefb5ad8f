#include "unit.h"

#include "common/core/memory.h"
#include "web/pattern.h"

static void fits_paths(void **state)
{
    static const struct {
        const char *pattern;
        const char *path;
        enum pattern_fit fit;
    } cases[] = {
        {"/", "/", PATTERN_MATCHES},
        {"/a", "/a", PATTERN_MATCHES},
        {"/a", "/a/", PATTERN_DIFFERS},
        {"/a", "/ab", PATTERN_DIFFERS},
        {"/a/b", "/a", PATTERN_DIFFERS},
        {"/a/{id}", "/a/", PATTERN_DIFFERS},
        {"/a/{id}", "/a/x/y", PATTERN_DIFFERS},
        {"/a/{id}", "/a/x:y", PATTERN_MATCHES},
        {"/a/{id}:pause", "/a/x:pause", PATTERN_MATCHES},
        {"/a/{id}:pause", "/a/x:paused", PATTERN_OTHER_VERB},
        {"/a/{id}:pause", "/a/x", PATTERN_DIFFERS},
        {"/a/{id}:pause", "/a/:pause", PATTERN_DIFFERS},
        {"/a/{id}:pause", "/a/x%3Apause", PATTERN_DIFFERS},
        {"/files:stat", "/files:list", PATTERN_OTHER_VERB},
        {"/files:stat", "/other:stat", PATTERN_DIFFERS},
        {"/a/{rest...}", "/a/", PATTERN_MATCHES},
        {"/a/{rest...}", "/a", PATTERN_DIFFERS},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct path_parameters parameters = {0};
        if (pattern_match(cases[i].pattern, cases[i].path, &parameters) != cases[i].fit) {
            fail_msg("%s against %s", cases[i].path, cases[i].pattern);
        }
    }
}

static void splits_before_decoding(void **state)
{
    struct error err;
    struct path_parameters parameters = {0};
    assert_int_equal(
        pattern_match("/t/{name}:tag/{rest...}", "/t/a%2Fb:c+d:tag/x%20/y", &parameters),
        PATTERN_MATCHES);
    assert_true(pattern_decode(&parameters, &err));
    assert_string_equal(pattern_value(&parameters, "name"), "a/b:c+d");
    assert_string_equal(pattern_value(&parameters, "rest"), "x%20/y");
    assert_null(pattern_value(&parameters, "nam"));
    pattern_free(&parameters);
}

static void refuses_bad_escapes(void **state)
{
    static const char *const paths[] = {"/ok/%", "/ok/%zz", "/ok/a%00b"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct error err;
        struct path_parameters parameters = {0};
        assert_int_equal(pattern_match("/{a}/{b}", paths[i], &parameters), PATTERN_MATCHES);
        assert_false(pattern_decode(&parameters, &err));
        assert_int_equal(err.code, ERR_INVALID);
        pattern_free(&parameters);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fits_paths),
        cmocka_unit_test(splits_before_decoding),
        cmocka_unit_test(refuses_bad_escapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
