#include "log.h"

#include <stdarg.h>
#include <stdio.h>

#include "buffer.h"
#include "clock.h"
#include "memory.h"
#include "text.h"

enum {
    LINE_MAX_BYTES = 2048,
};

static const char *const level_names[] = {"debug", "info", "warn", "error"};
static const char *program_name = "warren";
static enum log_level least = LOG_LEVEL_INFO;

bool log_setup(const char *program, const char *least_level, struct error *err)
{
    program_name = program;
    for (size_t level = 0; level < COUNT_OF(level_names); level++) {
        if (text_equal(least_level, level_names[level])) {
            least = (enum log_level)level;
            return true;
        }
    }
    return error_invalid(err, "log_level", "the log level `%s` is not debug, info, warn or error",
                         least_level);
}

static void format_text(const struct log_event *event, struct buffer *line)
{
    AUTO_BUFFER text = {0};
    if (!text_is_empty(event->request_id)) {
        buffer_printf(&text, "[%s] ", event->request_id);
    }
    buffer_append_text(&text, event->message);
    buffer_printf(line, "%s %-5s %s: ", event->time, event->level, event->program);
    for (const uint8_t *byte = text.data; byte != text.data + text.size; byte++) {
        if (*byte < ' ' || *byte == 0x7f) {
            buffer_printf(line, "\\x%02x", *byte);
        } else {
            buffer_append(line, BYTES_OF(byte, 1));
        }
    }
}

static log_format_fn format_line = format_text;

void log_set_format(log_format_fn format)
{
    format_line = format;
}

__attribute__((format(printf, 3, 0))) static void
write_event(enum log_level level, const char *request_id, const char *format, va_list arguments)
{
    if (level < least) {
        return;
    }
    char message[LINE_MAX_BYTES];
    vsnprintf(message, sizeof(message), format, arguments);
    struct timestamp now = clock_format(clock_unix_ms());
    struct log_event event = {now.text, level_names[level], program_name, request_id, message};
    AUTO_BUFFER line = {0};
    format_line(&event, &line);
    buffer_append_text(&line, "\n");
    fwrite(line.data, 1, line.size, stderr);
}

void log_write(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_event(level, NULL, format, arguments);
    va_end(arguments);
}

void log_for_request(enum log_level level, const char *request_id, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_event(level, request_id, format, arguments);
    va_end(arguments);
}
