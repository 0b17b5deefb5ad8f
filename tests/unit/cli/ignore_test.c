#include "common/core/memory.h"
#include "common/core/text.h"
#include "context/ignore.h"
#include "unit.h"

static void rules_match_as_dockers_do(void **state)
{
    static const struct {
        const char *rules;
        const char *path;
        bool is_excluded;
    } cases[] = {
        {"a", "a", true},
        {"a", "a/b/c", true},
        {"a", "b/a", false},
        {"a", "ab", false},
        {"/a/\n", "a/b", true},
        {"./a/../b", "b", true},
        {"*.log", ".x.log", true},
        {"*.log", "a/x.log", false},
        {"*/t?p[0-9]", "a/tmp1", true},
        {"**/x", "x", true},
        {"**/x", "a/b/x/y", true},
        {"**.log", "a/b.log", true},
        {"a/**/b", "a/b", true},
        {"a/**/b", "a/x/y/b", true},
        {"a/**/b", "a/x/y", false},
        {"a/**", "a", false},
        {"a/**", "a/b", true},
        {"*\n!src", "src/a", false},
        {"*\n!src", "doc", true},
        {"*.md\n!R*.md\nRX.md", "RX.md", true},
        {"# a\n\n.\n", "# a", false},
        {"\357\273\277.env\r\n", ".env", true},
        {"x\r  .env \t\r", ".env", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_IGNORE_RULES rules = {0};
        struct error err;
        assert_true(ignore_parse(bytes_of_text(cases[i].rules), &rules, &err));
        if (ignore_excludes(&rules, cases[i].path) != cases[i].is_excluded) {
            fail_msg("`%s` is wrong about %s", cases[i].rules, cases[i].path);
        }
    }
}

static void only_folders_with_an_exception_are_entered(void **state)
{
    AUTO_IGNORE_RULES rules = {0};
    struct error err;
    assert_true(ignore_parse(bytes_of_text("*\n!a/*/keep"), &rules, &err));
    assert_true(ignore_may_spare_inside(&rules, "a/b"));
    assert_false(ignore_may_spare_inside(&rules, "a/b/c"));
    assert_false(ignore_may_spare_inside(&rules, "b"));
}

static void utf16_is_refused_rather_than_misread(void **state)
{
    AUTO_IGNORE_RULES rules = {0};
    struct error err;
    assert_false(ignore_parse(BYTES_OF("\xff\xfe.\0e\0n\0v\0", 10), &rules, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_match_as_dockers_do),
        cmocka_unit_test(only_folders_with_an_exception_are_entered),
        cmocka_unit_test(utf16_is_refused_rather_than_misread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
