#include "unit.h"

#include <signal.h>

#include "common/core/memory.h"
#include "syntax/flags.h"
#include "syntax/values.h"

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static const struct flag flags[] = {
    {"env", 'e', "NAME", ""},
    {"memory", 'm', "SIZE", ""},
    {"tty", 't', NULL, ""},
    {"interactive", 'i', NULL, ""},
    {0},
};

static const struct syntax like_exec = {{flags}, .verbatim_from = 2};

static void values_come_in_every_usual_form(void **state)
{
    AUTO_ARGUMENTS arguments = {0};
    struct error err;
    assert_true(arguments_parse(&arguments, &like_exec,
                                WORDS("-e", "a", "-eb", "-e=c", "--env", "d", "--env=e=1", "-ite",
                                      "f", "--env=", "-m1", "-m2"),
                                &err));
    const char *expected[] = {"a", "b", "c", "d", "e=1", "f", ""};
    size_t cursor = 0;
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(flag_next_value(&arguments, "env", &cursor), expected[i]);
    }
    assert_null(flag_next_value(&arguments, "env", &cursor));
    assert_string_equal(flag_value(&arguments, "memory"), "2");
    assert_true(flag_given(&arguments, "tty") && flag_given(&arguments, "interactive"));
}

static void a_command_keeps_its_own_flags(void **state)
{
    AUTO_ARGUMENTS arguments = {0};
    struct error err;
    assert_true(
        arguments_parse(&arguments, &like_exec, WORDS("box", "-i", "ls", "-t", "--", "-x"), &err));
    assert_true(flag_given(&arguments, "interactive"));
    assert_false(flag_given(&arguments, "tty"));
    assert_int_equal(arguments.operand_count, 5);
    assert_string_equal(arguments.operands[3], "--");
    assert_null(arguments.operands[5]);

    assert_true(arguments_parse(&arguments, &like_exec, WORDS("-", "--", "-t"), &err));
    assert_int_equal(arguments.operand_count, 2);
    assert_false(flag_given(&arguments, "tty"));
}

static void assert_refused(char *const *words, const char *message)
{
    AUTO_ARGUMENTS arguments = {0};
    struct error err;
    assert_false(arguments_parse(&arguments, &like_exec, words, &err));
    assert_string_equal(err.message, message);
}

static void mistakes_are_named(void **state)
{
    assert_refused(WORDS("--memroy=1"), "unknown flag --memroy: did you mean --memory?");
    assert_refused(WORDS("--privileged"), "unknown flag --privileged");
    assert_refused(WORDS("-tx"), "unknown flag -x");
    assert_refused(WORDS("-m"), "--memory needs a value: SIZE");
    assert_refused(WORDS("-m", "--", "ls"), "--memory needs a value: SIZE");
    assert_refused(WORDS("--tty=no"), "--tty takes no value");
}

static void sizes_are_mebibytes(void **state)
{
    const struct {
        const char *text;
        uint64_t mebibytes;
    } good[] = {{"512", 512}, {"512m", 512}, {"2g", 2048}, {"1.5GiB", 1536}, {"64MB", 64}};
    const char *bad[] = {"", "g", "0", "-1", "1e3", "0x10", "2 g", "1.2.3", "9k", "9999999999g"};
    struct error err;
    uint64_t size = 0;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(value_mebibytes(good[i].text, &size, &err));
        assert_int_equal(size, good[i].mebibytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(value_mebibytes(bad[i], &size, &err));
    }
}

static void times_default_to_seconds(void **state)
{
    struct error err;
    uint64_t milliseconds = 0;
    assert_true(value_milliseconds("1.5", &milliseconds, &err));
    assert_int_equal(milliseconds, 1500);
    assert_true(value_milliseconds("2m", &milliseconds, &err));
    assert_int_equal(milliseconds, 120000);
    assert_false(value_milliseconds("0", &milliseconds, &err));
    assert_false(value_milliseconds("soon", &milliseconds, &err));
}

static void signals_have_names_and_numbers(void **state)
{
    const char *spellings[] = {"15", "TERM", "term", "SIGTERM"};
    struct error err;
    int number = 0;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_true(value_signal(spellings[i], &number, &err));
        assert_int_equal(number, SIGTERM);
    }
    assert_false(value_signal("0", &number, &err));
    assert_false(value_signal("65", &number, &err));
    assert_false(value_signal("SIG", &number, &err));
}

static void ports_map(void **state)
{
    const char *bad[] = {"", ":", "0", "80:", "65536", "1:2:3", "http"};
    struct error err;
    struct port_mapping ports;
    assert_true(value_port_mapping("80", &ports, &err) && ports.local == 80 && ports.remote == 80);
    assert_true(value_port_mapping("1:80", &ports, &err) && ports.local == 1 && ports.remote == 80);
    assert_true(value_port_mapping(":80", &ports, &err) && ports.local == 0 && ports.remote == 80);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(value_port_mapping(bad[i], &ports, &err));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_come_in_every_usual_form),
        cmocka_unit_test(a_command_keeps_its_own_flags),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(sizes_are_mebibytes),
        cmocka_unit_test(times_default_to_seconds),
        cmocka_unit_test(signals_have_names_and_numbers),
        cmocka_unit_test(ports_map),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
