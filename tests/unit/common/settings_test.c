#include "unit.h"

#include <sys/mman.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/settings.h"

static struct error err;

static bool load(const char *file, char *flag)
{
    AUTO_CLOSE int fd = memfd_create("settings", 0);
    assert_true(file_write_all(fd, bytes_of_text(file), &err));
    AUTO_FREE char *config = text_format("--config=/proc/self/fd/%d", fd);
    return settings_load(PROGRAM_UP, (char *[]){config, flag, NULL}, &err);
}

static void flags_beat_variables_which_beat_the_file(void **state)
{
    assert_true(load("", NULL));
    assert_int_equal(settings.workers, 1);
    assert_true(load("workers = 2", NULL));
    assert_int_equal(settings.workers, 2);
    setenv("WARREN_WORKERS", "3", 1);
    assert_true(load("workers = 2", NULL));
    assert_int_equal(settings.workers, 3);
    assert_true(load("workers = 2", "--workers=4"));
    assert_int_equal(settings.workers, 4);
    unsetenv("WARREN_WORKERS");
}

static void a_file_may_be_saved_in_any_editor(void **state)
{
    assert_true(load("\xef\xbb\xbf# Warren\r\n\r\n\tpool\u00a0=\u00a05  # warm\r\n"
                     "data-dir = \"/srv/a # b\" # quoted\ridle_timeout = 1.5h \n",
                     NULL));
    assert_int_equal(settings.pool, 5);
    assert_string_equal(settings.data_dir, "/srv/a # b");
    assert_int_equal(settings.idle_timeout_ms, 5400000);
}

static void a_mistake_is_named(void **state)
{
    static const struct {
        const char *file;
        char *flag;
        const char *message;
    } cases[] = {
        {"\r\nworkrs = 2", NULL, "line 2: `workrs` is not a setting; did you mean `workers`?"},
        {"pool = 1\npool = 2", NULL, "line 2: `pool` is set twice"},
        {"pool", NULL, "line 1: expected `key = value`"},
        {"data_dir = \"open", NULL, "line 1: expected `key = value`"},
        {"workers = 0", NULL, "workers: `0` is not a whole number from 1 to 64"},
        {"", "--idle-timeout=5", "--idle-timeout: `5` is not a duration"},
        {"", "--datadir", "did you mean `--data-dir`?"},
        {"", "--pool", "--pool needs a value"},
        {"", "--teardown", "`--teardown` is not a setting"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(load(cases[i].file, cases[i].flag));
        assert_contains(err.message, cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_beat_variables_which_beat_the_file),
        cmocka_unit_test(a_file_may_be_saved_in_any_editor),
        cmocka_unit_test(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
