/* The blob store as brokers and gateways see it: a folder, or a bucket in S3.
 *
 * A key is names of letters, digits, `-`, `_` and `.`, joined by `/`, and no name begins with a
 * dot. Make keys from ids, never from users' text. An object appears whole or not at all.
 *
 * Bytes move by grants (object.h), which also work on a host that has no credential. */
#pragma once

#include "object.h"

/* Reads the settings, and contacts nothing. Having no store is no failure yet. */
bool blob_store_open(struct error *err);

/* Fails with ERR_UNSUPPORTED if no store is set. The functions below need one. */
bool blob_store_check(struct error *err);

/* Marks an unmarked store as this cluster's. Fails with ERR_CONFLICT if it is another's. */
void blob_store_claim(const char *cluster_id, done_fn done, void *context);

/* Whether a claim has succeeded. Until then, nothing can be removed. */
bool blob_store_is_claimed(void);

/* Grants are for free(), and last BLOB_GRANT_HOURS. This write takes up to BLOB_PART_SIZE. */
struct blob_grant *blob_grant_read(const char *key);
struct blob_grant *blob_grant_write(const char *key);

/* Completes with a blob_grant to write an object of up to `size` bytes, however large that is. */
void blob_grant_upload(const char *key, uint64_t size, reply_fn done, void *context);

/* Removes all objects under the prefix, which ends in `/`. It is no failure if there are none. */
void blob_remove_all(const char *prefix, done_fn done, void *context);

/* The same for one object. */
void blob_remove(const char *key, done_fn done, void *context);
