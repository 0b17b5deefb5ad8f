/* Workers' heartbeats, and what follows when they stop. */
#pragma once

#include "common/bus/bus.h"

/* Starts counting silence, and carries on with the operations that were loaded. */
void heartbeats_start(void);

/* The handler of CALL_HEARTBEAT. */
void heartbeats_serve(struct bus_exchange *exchange, const void *request);
