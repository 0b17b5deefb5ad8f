#pragma once

#include "common/bus/bus.h"

/* Handles RESTORE. */
void restore_serve(struct bus_exchange *exchange, const void *request);
