#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "sandbox/identity.h"
#include "sandbox/user.h"

static char *passwd;
static char *group;

static char *file_holding(const char *text)
{
    int fd = memfd_create("table", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    return text_format("/proc/self/fd/%d", fd);
}

static int set_up(void **state)
{
    passwd = file_holding("this line is broken\n"
                          "ada:x:1000:100:Ada:/home/ada:/bin/bash\n"
                          "bare:x:1001:1001:::");
    group = file_holding("sudo:x:27:bob,ada\nusers:x:100:ada\nothers:x:200:adam\n");
    return 0;
}

static int tear_down(void **state)
{
    free(passwd);
    free(group);
    return 0;
}

static void a_user_is_found_by_name_or_uid_with_their_groups(void **state)
{
    const char *names[] = {"ada", "1000"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct user user;
        struct error err;
        assert_true(user_read(passwd, group, names[i], &user, &err));
        assert_string_equal(user.name, "ada");
        assert_string_equal(user.home, "/home/ada");
        assert_int_equal(user.uid, 1000);
        assert_int_equal(user.group_count, 2);
        assert_int_equal(user.groups[0], 100);
        assert_int_equal(user.groups[1], 27);
    }
}

static void empty_fields_get_defaults(void **state)
{
    struct user user;
    struct error err;
    assert_true(user_read(passwd, group, "bare", &user, &err));
    assert_string_equal(user.home, "/");
    assert_string_equal(user.shell, "/bin/sh");
}

static void an_unknown_user_is_named(void **state)
{
    struct user user;
    struct error err;
    assert_false(user_read(passwd, group, "ad", &user, &err));
    assert_int_equal(err.code, ERR_NO_USER);
    assert_contains(err.message, "`ad`");
}

static void root_exists_without_usable_files(void **state)
{
    struct user user;
    struct error err;
    assert_true(user_read("/dev/zero", "/no/such/file", "root", &user, &err));
    assert_int_equal(user.uid, 0);
    assert_int_equal(user.group_count, 1);
}

static void expect_path(const char *given, const char *expected)
{
    AUTO_FREE char *path = user_resolve_path(&(struct user){.home = "/home/ada"}, given);
    assert_string_equal(path, expected);
}

static void paths_start_at_home_and_an_empty_one_is_the_default_folder(void **state)
{
    expect_path("", "/home/ada");
    identity_set(&(struct bind_request){.default_cwd = "/app"});
    expect_path("", "/app");
    expect_path("~", "/home/ada");
    expect_path("~/a", "/home/ada/a");
    expect_path("~a", "/home/ada/~a");
    expect_path("a/b", "/home/ada/a/b");
    expect_path("/etc", "/etc");
    identity_set(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_user_is_found_by_name_or_uid_with_their_groups),
        cmocka_unit_test(empty_fields_get_defaults),
        cmocka_unit_test(an_unknown_user_is_named),
        cmocka_unit_test(root_exists_without_usable_files),
        cmocka_unit_test(paths_start_at_home_and_an_empty_one_is_the_default_folder),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
