/* The broker's metrics and probes, and its line in the log for each operation. */
#pragma once

#include "schemas/messages.h"

bool monitoring_start(struct error *err);

/* From now on it reports for the cluster. */
void monitoring_lead(void);

/* The id that an operation has in the logs: its request's, or else its own. Borrowed. */
const char *monitoring_request_id(const struct operation_record *operation);

/* For one that has ended. */
void monitoring_note_operation(const struct operation_record *operation);
