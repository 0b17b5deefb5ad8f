/* The parts of the file methods that do no I/O: paths, globs and the history of changes. */
#include "unit.h"

#include <stdio.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "files/globs.h"
#include "files/history.h"
#include "files/path.h"

static void paths_are_cleaned(void **state)
{
    static const char *const cases[][2] = {
        {"/", "/"},          {"//a//./b/", "/a/b"},        {"/a/../../b", "/b"},
        {"/a/b/../..", "/"}, {"/a/.../..b", "/a/.../..b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *clean = path_clean(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
    assert_true(path_is_within("/a/b", "/a"));
    assert_true(path_is_within("/a", "/"));
    assert_false(path_is_within("/ab", "/a"));
}

static enum glob_verdict verdict(const char *glob, const char *path)
{
    return globs_match((struct texts){&glob, 1}, path);
}

static void globs_match_by_name(void **state)
{
    assert_int_equal(verdict("*.py", "a.py"), GLOB_MATCH);
    assert_int_equal(verdict("*.py", "src/a.py"), GLOB_MISS);
    assert_int_equal(verdict("**/*.py", "a.py"), GLOB_MATCH);
    assert_int_equal(verdict("**/*.py", "src/deep"), GLOB_BELOW);
    assert_int_equal(verdict("./out/", "out/any/thing"), GLOB_MATCH);
    assert_int_equal(verdict("out/[ab]?", "out"), GLOB_BELOW);
    assert_int_equal(verdict("out/[ab]?", "out/c1"), GLOB_MISS);
    assert_int_equal(verdict("a/**/b/**/c", "a/b/x/b/c"), GLOB_MATCH);
}

static void many_stars_need_no_backtracking(void **state)
{
    AUTO_BUFFER glob = {0};
    AUTO_BUFFER path = {0};
    for (int i = 0; i < 31; i++) {
        buffer_append_text(&glob, "**/a/");
        buffer_append_text(&path, "a/a/a/");
    }
    buffer_append_text(&glob, "b");
    buffer_append_text(&path, "c");
    struct error err;
    assert_true(globs_check((struct texts){&(const char *){buffer_text(&glob)}, 1}, &err));
    assert_int_equal(verdict(buffer_text(&glob), buffer_text(&path)), GLOB_BELOW);

    buffer_append_text(&glob, "/one-too-many");
    const char *const refused[] = {"", "/etc/*", "a/../b", buffer_text(&glob)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_false(globs_check((struct texts){&refused[i], 1}, &err));
    }
}

struct report {
    size_t files;
    uint64_t last_changes;
    bool overflowed;
    uint64_t retained_since;
    char cursor[ID_MAX + 1];
};

static void note(struct history *history, enum file_change change, size_t file, uint64_t now)
{
    AUTO_FREE char *path = text_format("/root/%zu", file);
    history_note(history, "/root", &(struct file_event){change, path_last_name(path), .path = path},
                 now);
}

static struct report ask(const struct history *history, struct changes_request request)
{
    struct outbox out = {0};
    struct error err;
    struct part part;
    struct report report = {0};
    assert_true(history_report(history, &request, 1000, &out, &err));
    while (outbox_take(&out, &part) && part.kind == PART_CHANGE) {
        AUTO_FREE struct changed_file *file = MESSAGE_DECODE(changed_file, part.bytes, &err);
        report.files++;
        report.last_changes = file->changes;
    }
    AUTO_FREE struct change_log_status *status =
        MESSAGE_DECODE(change_log_status, part.bytes, &err);
    report.overflowed = status->overflowed;
    report.retained_since = status->retained_since;
    text_store(report.cursor, sizeof(report.cursor), status->cursor);
    outbox_free(&out);
    return report;
}

static void a_query_sees_only_later_changes(void **state)
{
    struct history *history = history_new(7, 100);
    note(history, FILE_CREATED, 1, 200);
    note(history, FILE_CREATED, 2, 200);
    struct report first = ask(history, (struct changes_request){0});
    note(history, FILE_MODIFIED, 1, 900);

    const struct changes_request later[] = {
        {.cursor = first.cursor}, {.since = 201}, {.window_ms = 100}};
    for (size_t i = 0; i < COUNT_OF(later); i++) {
        struct report report = ask(history, later[i]);
        assert_int_equal(report.files, 1);
        assert_int_equal(report.last_changes, 1 << FILE_MODIFIED);
        assert_false(report.overflowed);
    }
    struct report foreign = ask(history, (struct changes_request){.cursor = "8-2"});
    assert_int_equal(foreign.files, 2);
    assert_true(foreign.overflowed);
    history_free(history);
}

static void a_full_history_forgets_the_oldest_and_says_so(void **state)
{
    struct history *history = history_new(7, 100);
    note(history, FILE_CREATED, 0, 200);
    struct report early = ask(history, (struct changes_request){0});
    for (size_t file = 1; file <= CHANGE_LOG_FILES_MAX; file++) {
        note(history, FILE_CREATED, file, 300);
    }
    struct report all = ask(history, (struct changes_request){0});
    assert_int_equal(all.files, CHANGE_LOG_FILES_MAX);
    assert_int_equal(all.retained_since, 200);
    assert_true(all.overflowed);
    assert_false(ask(history, (struct changes_request){.cursor = early.cursor}).overflowed);

    note(history, FILE_EVENTS_LOST, 0, 400);
    assert_true(ask(history, (struct changes_request){.cursor = all.cursor}).overflowed);
    history_free(history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_cleaned),
        cmocka_unit_test(globs_match_by_name),
        cmocka_unit_test(many_stars_need_no_backtracking),
        cmocka_unit_test(a_query_sees_only_later_changes),
        cmocka_unit_test(a_full_history_forgets_the_oldest_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
