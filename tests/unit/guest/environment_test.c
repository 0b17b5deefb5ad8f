#include "unit.h"

#include "common/core/memory.h"
#include "process/environment.h"

static const struct user user = {.name = "ada", .home = "/home/ada"};
static const struct variable_list none;

static void the_defaults_follow_the_user(void **state)
{
    struct error err;
    AUTO_FREE char **environment = environment_build(&user, &none, &(struct command){0}, &err);
    assert_string_equal(environment_get(environment, "HOME"), "/home/ada");
    assert_string_equal(environment_get(environment, "USER"), "ada");
    assert_string_equal(environment_get(environment, "LOGNAME"), "ada");
    assert_string_equal(environment_get(environment, "LANG"), "C.UTF-8");
    assert_contains(environment_get(environment, "PATH"), "/usr/bin");
    assert_null(environment_get(environment, "TERM"));
    assert_null(environment_get(environment, "HOM"));
}

static void later_layers_win_and_leave_no_duplicates(void **state)
{
    const struct variable of_sandbox[] = {{"PATH", "/opt/bin"}, {"A", "1"}, {"B", "1"}};
    const struct variable of_command[] = {{"B", "x=y"}, {"LANG", ""}};
    struct command command = {.env = {of_command, COUNT_OF(of_command)}, .terminal = {80, 24}};
    struct error err;
    AUTO_FREE char **environment = environment_build(
        &user, &(struct variable_list){of_sandbox, COUNT_OF(of_sandbox)}, &command, &err);

    assert_string_equal(environment_get(environment, "PATH"), "/opt/bin");
    assert_string_equal(environment_get(environment, "A"), "1");
    assert_string_equal(environment_get(environment, "B"), "x=y");
    assert_string_equal(environment_get(environment, "LANG"), "");
    assert_string_equal(environment_get(environment, "TERM"), "xterm-256color");
    assert_non_null(environment[7]);
    assert_null(environment[8]);
}

static void a_name_cannot_be_empty_or_hold_an_equals_sign(void **state)
{
    const struct variable bad[] = {{"", "1"}, {"A=B", "1"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct error err;
        assert_null(environment_build(&user, &none, &(struct command){.env = {&bad[i], 1}}, &err));
        assert_string_equal(err.detail, "env");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_defaults_follow_the_user),
        cmocka_unit_test(later_layers_win_and_leave_no_duplicates),
        cmocka_unit_test(a_name_cannot_be_empty_or_hold_an_equals_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
