/* Keeps each tenant's usage meter (rules/usage.h) counting, and in Redis. */
#pragma once

#include "schemas/messages.h"

/* Once the sandboxes and builds are loaded. Until then the saved meters stay as they are. */
void meters_start(void);

/* Counts up to now, and on from here with what the tenant now holds. */
void meter_update(struct tenant_status *tenant);

void meters_collect_metrics(void);
