/* --log-format: plain text, or one JSON object for each line. */
#pragma once

#include "common/core/log.h"

bool log_format_choose(const char *name, struct error *err);

/* Its keys are time, level, program, request_id if there is one, and message, in that order. */
void log_format_json(const struct log_event *event, struct buffer *line);
