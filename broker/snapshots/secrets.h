/* The keys of stored snapshots. Each tenant has a random secret, which never leaves Redis and the
 * broker. A worker learns only the key that is derived from it for one snapshot. */
#pragma once

#include "common/core/loop.h"
#include "schemas/messages.h"

struct snapshot_key {
    uint8_t bytes[SNAPSHOT_KEY_SIZE];
};

void snapshot_secrets_load(task_fn done);

/* Makes and saves the tenant's secret, unless it has one. Call it as each snapshot is recorded. */
void snapshot_secret_ensure(const char *tenant);

struct snapshot_key snapshot_key_of(const struct snapshot_record *snapshot);
