#include "log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "buffer.h"
#include "clock.h"
#include "loop.h"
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

/* Lines that are not yet written. Any thread may log. */
static struct buffer held;
static pthread_mutex_t held_lock = PTHREAD_MUTEX_INITIALIZER;

void log_flush(void)
{
    pthread_mutex_lock(&held_lock);
    if (held.size > 0) {
        fwrite(held.data, 1, held.size, stderr);
    }
    buffer_free(&held);
    pthread_mutex_unlock(&held_lock);
}

static void flush_task(void *context)
{
    log_flush();
}

__attribute__((format(printf, 3, 0))) static void
hold_event(enum log_level level, const char *request_id, const char *format, va_list arguments)
{
    char message[LINE_MAX_BYTES];
    vsnprintf(message, sizeof(message), format, arguments);
    struct timestamp now = clock_format(clock_unix_ms());
    struct log_event event = {now.text, level_names[level], program_name, request_id, message};
    AUTO_BUFFER line = {0};
    format_line(&event, &line);
    buffer_append_text(&line, "\n");
    pthread_mutex_lock(&held_lock);
    buffer_append(&held, buffer_bytes(&line));
    pthread_mutex_unlock(&held_lock);
}

void log_write(enum log_level level, const char *format, ...)
{
    if (level < least) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    hold_event(level, NULL, format, arguments);
    va_end(arguments);
    log_flush();
}

void log_for_request(enum log_level level, const char *request_id, const char *format, ...)
{
    static struct task flush;
    if (level < least) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    hold_event(level, request_id, format, arguments);
    va_end(arguments);
    if (level == LOG_LEVEL_INFO) {
        task_defer(&flush, flush_task, NULL);
    } else {
        log_flush();
    }
}
