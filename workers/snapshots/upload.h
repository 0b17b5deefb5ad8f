#pragma once

#include "common/bus/bus.h"

/* Handles UPLOAD_SNAPSHOT. */
void upload_serve(struct bus_exchange *exchange, const void *request);

bool upload_is_under_way(const char *snapshot_id);
