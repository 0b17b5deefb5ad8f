/* A guest's files and processes as envd's objects. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include "schemas/messages.h"

json_t *envd_view_entry(const struct file_entry *entry);
json_t *envd_view_written(const struct file_entry *entry);

/* NULL for a change that envd has no name for. */
json_t *envd_view_event(const struct file_event *event);

json_t *envd_view_process(const struct process_info *process);
json_t *envd_view_exit(const struct process_exit *exit);
