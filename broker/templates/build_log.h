/* A build's log in Redis. Once it is full, a step's output is cut down to its last lines, which
 * are the ones that explain a failure. Save the build's record after any of these. */
#pragma once

#include "builds.h"

void build_log_add(struct build *build, const struct build_line *line);

/* A line of the broker's own. */
PRINTF_LIKE(2) void build_log_say(struct build *build, const char *format, ...);

/* Writes the lines that were held back. */
void build_log_flush(struct build *build);
