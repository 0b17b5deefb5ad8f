#pragma once

#include "common/bus/bus.h"

/* Handles SNAPSHOT. */
void capture_serve(struct bus_exchange *exchange, const void *request);
