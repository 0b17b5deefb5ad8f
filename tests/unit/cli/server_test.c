/* Finding the server. Nothing here connects to anything. */
#include "unit.h"

#include <libgen.h>

#include "api/server.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

static char *home;
static struct server found;
static struct error err;

static int make_home(void **state)
{
    home = text_copy("/tmp/warren-home-XXXXXX");
    unsetenv("WARREN_URL");
    unsetenv("WARREN_API_KEY");
    unsetenv("XDG_STATE_HOME");
    return mkdtemp(home) == NULL ? -1 : setenv("HOME", home, 1);
}

static int remove_home(void **state)
{
    AUTO_FREE char *folder = home;
    server_free(&found);
    return folder_remove(folder, &err) ? 0 : -1;
}

static void write_env(const char *path_in_home, const char *url, const char *key)
{
    AUTO_FREE char *path = text_format("%s/%s", home, path_in_home);
    AUTO_FREE char *folder = text_copy(path);
    AUTO_FREE char *script = text_format(
        "# export WARREN_URL=no\nexport WARREN_URL=%s\nexport WARREN_API_KEY=%s\n", url, key);
    assert_true(folder_make(dirname(folder), 0700, &err));
    assert_true(file_replace(path, bytes_of_text(script), 0600, &err));
}

static void assert_found(const char *url_flag, const char *url, const char *key)
{
    server_free(&found);
    assert_true(server_find(url_flag, &found, &err));
    assert_string_equal(found.url, url);
    assert_string_equal(found.key, key);
}

static void sources_have_an_order(void **state)
{
    assert_false(server_find(NULL, &found, &err));
    assert_contains(err.message, "`warren up`");
    write_env(".local/share/warren/env", "http://127.0.0.1:1", "share");
    assert_found(NULL, "http://127.0.0.1:1", "share");
    write_env(".local/state/warren/env", "'http://127.0.0.1:2'", "'it'\\''s'");
    assert_found(NULL, "http://127.0.0.1:2", "it's");
    AUTO_FREE char *state_home = text_format("%s/xdg", home);
    setenv("XDG_STATE_HOME", state_home, 1);
    write_env("xdg/warren/env", "http://127.0.0.1:3", "xdg");
    assert_found(NULL, "http://127.0.0.1:3", "xdg");
    setenv("WARREN_API_KEY", "mine", 1);
    assert_found(NULL, "http://127.0.0.1:3", "mine");
    setenv("WARREN_URL", "https://warren.test/api/", 1);
    assert_found(NULL, "https://warren.test/api", "mine");
    assert_found("http://flag.test", "http://flag.test", "mine");
}

static void a_discovered_key_stays_with_its_url(void **state)
{
    write_env(".local/state/warren/env", "http://127.0.0.1:2", "state");
    write_env(".local/share/warren/env", "http://127.0.0.1:1", "share");
    assert_false(server_find("http://127.0.0.1:22", &found, &err));
    assert_string_equal(err.message, "no key for http://127.0.0.1:22: set WARREN_API_KEY");
    assert_found("http://127.0.0.1:1/", "http://127.0.0.1:1", "share");
}

static void loopback_is_recognised(void **state)
{
    const char *local[] = {"http://127.9.9.9", "http://[::1]:80", "http://LocalHost",
                           "http://a.localhost"};
    const char *remote[] = {"http://127.0.0.1.test", "http://notlocalhost", "http://192.0.2.1"};
    setenv("WARREN_API_KEY", "k", 1);
    for (size_t i = 0; i < COUNT_OF(local); i++) {
        assert_true(server_find(local[i], &found, &err) && found.is_loopback);
        server_free(&found);
    }
    for (size_t i = 0; i < COUNT_OF(remote); i++) {
        assert_true(server_find(remote[i], &found, &err) && !found.is_loopback);
        server_free(&found);
    }
}

static void bad_settings_are_refused(void **state)
{
    const char *urls[] = {"", "warren.test", "ftp://a.test", "http://u:p@a.test",
                          "http://a.test?x"};
    setenv("WARREN_API_KEY", "k", 1);
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        assert_false(server_find(urls[i], &found, &err));
        assert_contains(err.message, "--url: ");
    }
    setenv("WARREN_API_KEY", "k\r\nX: y", 1);
    assert_false(server_find("http://a.test", &found, &err));
    assert_contains(err.message, "line break");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sources_have_an_order, make_home, remove_home),
        cmocka_unit_test_setup_teardown(a_discovered_key_stays_with_its_url, make_home,
                                        remove_home),
        cmocka_unit_test_setup_teardown(loopback_is_recognised, make_home, remove_home),
        cmocka_unit_test_setup_teardown(bad_settings_are_refused, make_home, remove_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
