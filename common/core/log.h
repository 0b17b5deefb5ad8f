/* One line for each event, on stderr. Control characters are escaped, so users' text stays text. */
#pragma once

#include "buffer.h"
#include "error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

/* `program` is borrowed for good. */
bool log_setup(const char *program, const char *least_level, struct error *err);

PRINTF_LIKE(2) void log_write(enum log_level level, const char *format, ...);

/* The same for a step of one client's request, whose id leads through every daemon's log.
 * Only on the loop's thread. At the info level, all such lines of one turn are written together
 * in the next, so that a busy daemon does not pay a write for each request. */
PRINTF_LIKE(3)
void log_for_request(enum log_level level, const char *request_id, const char *format, ...);

/* Writes the lines that wait for the next turn. Any other line does that too. */
void log_flush(void);

struct log_event {
    const char *time;
    const char *level;
    const char *program;
    const char *request_id; /* NULL or "" if there is none */
    const char *message;
};

/* Appends the line, without its end. */
typedef void (*log_format_fn)(const struct log_event *event, struct buffer *line);

/* In place of plain text. */
void log_set_format(log_format_fn format);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
