#include "unit.h"

#include "builds/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    WRITTEN = 30000,
    ROOM = 20000,
};

static void ignore(void *context)
{
}

static void a_flood_that_nobody_reads_keeps_its_end(void **state)
{
    struct build_log log;
    build_log_init(&log, ignore, NULL);
    for (int number = 1; number <= WRITTEN; number++) {
        AUTO_FREE char *line = text_format("%d\n", number);
        build_log_add_output(&log, bytes_of_text(line));
    }
    build_log_end_output(&log);
    build_log_forget(&log, ROOM);

    AUTO_FREE struct build_line *lines = NEW_ARRAY(struct build_line, BUILD_LINES_PER_ANSWER_MAX);
    assert_int_equal(build_log_read(&log, lines), 1 + BUILD_LOG_NEWEST_MAX);
    assert_string_equal(lines[0].text, "(9900 lines are left out)");
    assert_string_equal(lines[1].text, "29901");
    assert_string_equal(lines[BUILD_LOG_NEWEST_MAX].text, "30000");
    build_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_flood_that_nobody_reads_keeps_its_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
