#include "common/policy/paths.h"

#include "common/core/buffer.h"
#include "common/core/memory.h"
#include "unit.h"

enum relation {
    OUTSIDE,
    DOUBTFUL, /* no allow rule matches it, and every deny rule does */
    INSIDE,
};

static bool is_surely_under(const char *prefix, const char *target)
{
    AUTO_PATH path = {.target = target};
    return path_is_surely_under(prefix, &path);
}

static bool might_be_under(const char *prefix, const char *target)
{
    AUTO_PATH path = {.target = target};
    return path_might_be_under(prefix, &path);
}

static void places_each_path(void **state)
{
    static const struct {
        const char *prefix;
        const char *target;
        enum relation relation;
    } cases[] = {
        {"/v1", "/v1", INSIDE},
        {"/v1", "/v1/", INSIDE},
        {"/v1/", "/v1", INSIDE},
        {"/v1", "/v1/a/b?c=/../..", INSIDE},
        {"/v1", "/%76%31/a", INSIDE},
        {"/v1", "/v1/@scope%2fname", INSIDE},
        {"/v1", "/v1/a..b/100%25/caf%C3%A9", INSIDE},
        {"/v1", "/v1/compare/a...b", INSIDE},
        {"/", "/anything", INSIDE},
        {"/a/*/c", "/a/b/c/d", INSIDE},
        {"/@scope%2fname", "/@scope%2Fname", INSIDE},
        {"/v1", "/v10", OUTSIDE},
        {"/v1", "/", OUTSIDE},
        {"/v1", "/x/v1", OUTSIDE},
        {"/v1", "/x%20y/v1", OUTSIDE},
        {"/v1", "/x?/v1", OUTSIDE},
        {"/a/*/c", "/a/b/d", OUTSIDE},
        {"/a/*/c", "/a/b/b/c", OUTSIDE},
        {"/a/*", "/a", OUTSIDE},
        {"/v1", "/v1/../admin", DOUBTFUL},
        {"/v1", "/x/../v1", DOUBTFUL},
        {"/v1", "/v1/%2e%2E/admin", DOUBTFUL},
        {"/v1", "/v1/%252e%252e/admin", DOUBTFUL},
        {"/v1", "/v1/%%32%65./admin", DOUBTFUL},
        {"/v1", "/v1/%2525252525252e", DOUBTFUL},
        {"/v1", "/v1/..%2fadmin", DOUBTFUL},
        {"/v1", "/v1/..\\admin", DOUBTFUL},
        {"/v1", "/v1/..;x/admin", DOUBTFUL},
        {"/v1", "/v1/..%20/admin", DOUBTFUL},
        {"/v1", "/v1/.%09./admin", DOUBTFUL},
        {"/v1", "/v1/%c0%ae%c0%ae/admin", DOUBTFUL},
        {"/v1", "/v1/%u002e%u002e/admin", DOUBTFUL},
        {"/v1", "/v1/%ef%bc%8e%ef%bc%8e/admin", DOUBTFUL},
        {"/v1", "/v1%00/a", DOUBTFUL},
        {"/v1", "/V1/a", DOUBTFUL},
        {"/v1", "//v1", DOUBTFUL},
        {"/v1", "/./v1", DOUBTFUL},
        {"/v1", "/v1.", DOUBTFUL},
        {"/v1", "/v1;a=b/c", DOUBTFUL},
        {"/v1", "/;a/v1", DOUBTFUL},
        {"/v1", "/v1#a", DOUBTFUL},
        {"/v1", "/v1%2fa", DOUBTFUL},
        {"/v1", "/%2576%2531", DOUBTFUL},
        {"/v1", "*", DOUBTFUL},
        {"/v1", "", DOUBTFUL},
        {"/v1", "http://example.com/x", DOUBTFUL},
        {"/a/*/c", "/a/x%2fy/c", DOUBTFUL},
        {"/a/*/c", "/a/x%2fy/C", DOUBTFUL},
        {"/a/*/c", "/a//c", DOUBTFUL},
        {"/a/*/c", "/a/./c", DOUBTFUL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        bool surely = is_surely_under(cases[i].prefix, cases[i].target);
        bool might = might_be_under(cases[i].prefix, cases[i].target);
        if (surely != (cases[i].relation == INSIDE) || might != (cases[i].relation != OUTSIDE)) {
            fail_msg("%s under %s: surely %d, might %d", cases[i].target, cases[i].prefix, surely,
                     might);
        }
    }
}

static void assert_read_up_to(const char *start, const char *piece, int most)
{
    AUTO_BUFFER path = {0};
    buffer_append_text(&path, start);
    for (int i = 0; i < most; i++) {
        buffer_append_text(&path, piece);
    }
    assert_true(is_surely_under("/v1", buffer_text(&path)));
    assert_false(might_be_under("/v2", buffer_text(&path)));
    buffer_append_text(&path, piece);
    assert_false(is_surely_under("/v1", buffer_text(&path)));
    assert_true(might_be_under("/v2", buffer_text(&path)));
}

static void a_huge_path_is_doubtful(void **state)
{
    assert_read_up_to("/v1/", "a", 8192 - 4);
    assert_read_up_to("/v1", "/a", 256 - 1);
}

static void refuses_prefixes_that_could_mislead(void **state)
{
    static const char *const cases[] = {"v1",    "/a//b",   "/a/../b", "/a/./b", "/a/.", "/a?b",
                                        "/a\\b", "/%2e%2e", "/a*",     "/*a",    "/a;b", "/a\nb"};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(path_check_prefix(cases[i], &err));
        assert_contains(err.message, cases[i]);
    }
    assert_true(path_check_prefix("/repos/*/.well-known/", &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(places_each_path),
        cmocka_unit_test(a_huge_path_is_doubtful),
        cmocka_unit_test(refuses_prefixes_that_could_mislead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
