/* Records as the native API shows them. Each function returns a new reference. */
#pragma once

#include <jansson.h>

#include "schemas/messages.h"

json_t *view_sandbox(const struct sandbox_record *sandbox);
json_t *view_snapshot(const struct snapshot_record *snapshot);
json_t *view_operation(const struct operation_record *operation);
json_t *view_process(const struct process_info *process);

/* Whole seconds, such as "300s". */
json_t *view_duration(uint64_t milliseconds);

/* Adds exit_code, and signal and out_of_memory where they apply. The status goes under
 * `status_key`. */
void view_add_exit(json_t *object, const char *status_key, const struct process_exit *exit);
