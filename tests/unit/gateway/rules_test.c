#include "unit.h"

#include "cluster/rules.h"
#include "cluster/sandboxes.h"
#include "common/core/memory.h"

static void checks_template_references(void **state)
{
    static const char *const good[] = {
        "base", "seed:latest", "a.b_c-d:_1.x", "base@sha256:0123456789ab", "b@blake3:0123456789ab",
    };
    static const char *const bad[] = {
        "",    ":x",   "a:",  "a:-x",          "a:b:c",
        "a/b", "../a", "a b", "a@sha256:0123", "a@md5:0123456789ab",
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(rules_check_template(good[i], &err));
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(rules_check_template(bad[i], &err));
        assert_string_equal(err.detail, "template");
    }
}

static void checks_working_folders(void **state)
{
    static const char *const argv[] = {"true"};
    static const char *const good[] = {"", "/tmp", "a", "a:b", "données 日本"};
    static const char *const bad[] = {"C:\\Users", "c:/x", "D:", "\\\\host\\share", "/a\nb"};
    struct command command = {.argv = {argv, 1}};
    struct error err;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        command.cwd = good[i];
        assert_true(rules_check_command(&command, &err));
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        command.cwd = bad[i];
        assert_false(rules_check_command(&command, &err));
        assert_string_equal(err.detail, "cwd");
    }
}

static void filters_sandboxes(void **state)
{
    const struct sandbox_record sandbox = {
        .state = STATE_PAUSED,
        .template_name = "base",
        .created_at = 100,
        .spec = {.template_reference = "seed:latest",
                 .name = "n",
                 .metadata_json = "{\"a\":\"x\",\"b\":7,\"c\":true}"},
    };
    json_auto_t *spelled = json_pack("{s:s, s:s, s:s}", "a", "x", "b", "7", "c", "true");
    json_auto_t *other = json_pack("{s:s, s:s}", "a", "x", "b", "8");
    json_auto_t *absent = json_pack("{s:s}", "d", "");
    const struct sandbox_filter matching[] = {
        {0},
        {.states = STATE_BIT(STATE_RUNNING) | STATE_BIT(STATE_PAUSED)},
        {.template_name = "base"},
        {.template_name = "seed:latest"},
        {.name = "n", .created_since = 100, .metadata = spelled},
    };
    const struct sandbox_filter differing[] = {
        {.states = STATE_BIT(STATE_RUNNING)},
        {.template_name = "bas"},
        {.name = ""},
        {.created_since = 101},
        {.metadata = other},
        {.metadata = absent},
    };
    for (size_t i = 0; i < COUNT_OF(matching); i++) {
        assert_true(sandbox_matches(&sandbox, &matching[i]));
    }
    for (size_t i = 0; i < COUNT_OF(differing); i++) {
        assert_false(sandbox_matches(&sandbox, &differing[i]));
    }
}

static void a_filter_may_hide_a_move_to_another_host(void **state)
{
    const struct sandbox_record moving = {.state = STATE_SUSPENDED, .displaced = true};
    struct sandbox_filter running = {.states = STATE_BIT(STATE_RUNNING)};
    struct sandbox_filter suspended = {.states = STATE_BIT(STATE_SUSPENDED)};
    assert_false(sandbox_matches(&moving, &running));
    assert_true(sandbox_matches(&moving, &suspended));
    running.hides_moves = suspended.hides_moves = true;
    assert_true(sandbox_matches(&moving, &running));
    assert_false(sandbox_matches(&moving, &suspended));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checks_template_references),
        cmocka_unit_test(checks_working_folders),
        cmocka_unit_test(filters_sandboxes),
        cmocka_unit_test(a_filter_may_hide_a_move_to_another_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
