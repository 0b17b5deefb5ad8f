/* Tells the broker what this worker has and what has changed, and learns the pools' targets. */
#pragma once

#include "common/core/error.h"

bool heartbeat_start(struct error *err);

/* Something has changed: do not wait for the next beat. */
void heartbeat_hurry(void);

/* At least once since this worker started. */
bool heartbeat_was_answered(void);

/* For the worker's other calls. */
struct bus_client *heartbeat_broker(void);
