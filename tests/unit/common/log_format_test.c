#include "common/host/log_format.h"

#include <limits.h>

#include "unit.h"

static void text_cannot_leave_its_string(void **state)
{
    AUTO_BUFFER line = {0};
    log_format_json(&(struct log_event){"T", "warn", "p", "r", "\",\"a\":\n\\\033\xff"}, &line);
    assert_string_equal(buffer_text(&line),
                        "{\"time\":\"T\",\"level\":\"warn\",\"program\":\"p\",\"request_id\":\"r\","
                        "\"message\":\"\\\",\\\"a\\\":\\u000a\\\\\\u001b\xef\xbf\xbd\"}");
}

static void a_long_message_is_cut_between_characters(void **state)
{
    static const char ending[] = "\xe2\x82\xac\"}";
    AUTO_BUFFER message = {0};
    for (int i = 0; i < PIPE_BUF; i++) {
        buffer_append_text(&message, "\xe2\x82\xac");
    }
    AUTO_BUFFER line = {0};
    log_format_json(&(struct log_event){"T", "warn", "p", NULL, buffer_text(&message)}, &line);
    assert_true(line.size < PIPE_BUF);
    assert_string_equal(buffer_text(&line) + line.size - strlen(ending), ending);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_cannot_leave_its_string),
        cmocka_unit_test(a_long_message_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
