/* Removing from the blob store, which a backup holds back.
 *
 * A backup subscribes to CHANNEL_BACKUP, saves Redis, and then copies the blobs. A removal first
 * has Redis forget the object, and only then looks for subscribers. So whatever the saved Redis
 * names stays until the backup's connection ends. */
#pragma once

#include "common/core/loop.h"

/* As blob_remove and blob_remove_all, but they fail with ERR_BUSY during a backup. */
void removal_of_object(const char *key, done_fn done, void *context);
void removal_of_prefix(const char *prefix, done_fn done, void *context);
