/* Reads the broker's records from Redis, for a tenant. Another tenant's record does not exist. */
#pragma once

#include "schemas/messages.h"

/* For a caller that goes on to check one of the record's own tokens. */
#define ANY_TENANT NULL

/* Each completes with a record of its kind. `id` may be any text. */

/* Fails with ERR_NO_SANDBOX, for a deleted one too. */
void sandbox_get(const char *tenant, const char *id, reply_fn done, void *context);

/* These fail with ERR_NOT_FOUND. */
void operation_get(const char *tenant, const char *id, reply_fn done, void *context);
void job_get(const char *tenant, const char *id, reply_fn done, void *context);
void build_get(const char *tenant, const char *id, reply_fn done, void *context);
