/* Runs jobs in the sandboxes that the broker has started for them. */
#pragma once

#include "common/bus/bus.h"

/* After adoption. Removes what is left of runs whose sandboxes have gone. */
bool runner_setup(struct error *err);

/* The handler of CALL_RUN_JOB. */
void runner_serve(struct bus_exchange *exchange, const void *request);
