/* The gateway's metrics and probes, and its line in the log for each request. */
#pragma once

#include "request.h"

bool monitoring_start(struct error *err);

void monitoring_note_start(struct request *request);

/* `status` is 0 if none was sent. */
void monitoring_note_end(const struct request *request, int status);
