/* Each tenant's certificate authority, which its guests trust and under which their TLS is
 * inspected. Its key is sealed if the cluster has a secrets key. */
#pragma once

#include "common/core/loop.h"
#include "schemas/messages.h"

/* Reads them from Redis. */
void authorities_load(task_fn done);

/* Makes and saves one, if the tenant has none. Do so before the write that an order waits for, so
 * that no guest comes to trust an authority that Redis never had. */
void authority_ensure(const char *tenant);

/* Borrowed for good, with plain_key set. NULL only if none could be made. */
const struct authority_record *authority_of(const char *tenant);
