/* The builds of templates on this worker. See schemas/messages/templates.def for the orders. */
#pragma once

#include "common/bus/bus.h"

bool builds_setup(struct error *err);

void builds_serve_order(struct bus_exchange *exchange, const void *request);
void builds_serve_follow(struct bus_exchange *exchange, const void *request);
void builds_serve_drop(struct bus_exchange *exchange, const void *request);
