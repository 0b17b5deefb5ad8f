/* Collects what a child prints into a file of bounded size, and echoes its warnings and errors. */
#pragma once

#include "common/core/error.h"

enum {
    /* At this size NAME.log becomes NAME.log.1, in place of the one before. */
    CHILD_LOG_FILE_MAX = 8 * 1024 * 1024,
    /* A longer line is split. */
    CHILD_LOG_LINE_MAX = 4096,
};

struct child_log;

struct child_log *child_log_open(const char *path, struct error *err);

/* The descriptor for the child's stdout and stderr. The log keeps it, across restarts. */
int child_log_input(const struct child_log *log);

/* Takes in all that a child wrote before it ended, and returns its last line, or "". The text is
 * borrowed until the loop next runs. */
const char *child_log_last_words(struct child_log *log);

/* For every child, from now on. */
void child_log_stop_echoing(void);

/* Takes NULL. */
void child_log_close(struct child_log *log);
