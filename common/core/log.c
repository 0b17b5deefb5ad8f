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

void log_write(enum log_level level, const char *format, ...)
{
    if (level < least) {
        return;
    }
    char message[LINE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    AUTO_BUFFER line = {0};
    buffer_printf(&line, "%s %-5s %s: ", clock_format(clock_unix_ms()).text, level_names[level],
                  program_name);
    for (const uint8_t *byte = (const uint8_t *)message; *byte != '\0'; byte++) {
        if (*byte < ' ' || *byte == 0x7f) {
            buffer_printf(&line, "\\x%02x", *byte);
        } else {
            buffer_append(&line, BYTES_OF(byte, 1));
        }
    }
    buffer_append_text(&line, "\n");
    fwrite(line.data, 1, line.size, stderr);
}
