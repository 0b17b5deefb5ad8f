/* What warren itself says: results on stdout, and all else on stderr. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"

enum {
    /* Exit statuses, as docker's and the shell's. */
    STATUS_WARREN_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NO_PROGRAM = 127,
    STATUS_SIGNAL_BASE = 128,
};

/* From now on, failures are JSON too. */
void report_use_json(void);
bool report_wants_json(void);

/* One value on stdout: indented on a terminal, and otherwise on one line. */
void report_json(const json_t *value);

/* With --json, the value; otherwise the line. */
void report_result(const json_t *value, const char *line);

PRINTF_LIKE(1) void report_note(const char *format, ...);

/* Returns the exit status for it. It is silent about an interrupt or a closed pipe. */
int report_failure(const struct error *err);

/* The exit status of a command that succeeded: 0, unless its results could not be written. */
int report_finish(void);

/* Shows a passing line on stderr, in place of the last one, if that is a terminal. */
PRINTF_LIKE(1) void report_progress(const char *format, ...);
void report_progress_clear(void);
