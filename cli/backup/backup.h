/* Backups of a data directory: that of `warren up`, or of the packaged services. One is a folder:
 *
 *   format        "warren-backup 1"
 *   redis.rdb     Redis at one instant
 *   blobs/        the blob store, with all that this Redis names
 *   key, secrets-key
 *   settings/     /etc/warren, for the packaged services
 *   SHA256SUMS    of all of those, as sha256sum writes it */
#pragma once

#include "common/core/error.h"

#define BACKUP_FORMAT_FILE "format"
#define BACKUP_FORMAT "warren-backup 1"
#define BACKUP_REDIS_FILE "redis.rdb"
#define BACKUP_SETTINGS "settings"
#define BACKUP_SUMS_FILE "SHA256SUMS"

/* The cluster must be running. `backup` must not exist, and appears whole or not at all. */
bool backup_make(const char *data_dir, const char *backup, bool with_blobs, struct error *err);

/* The cluster must be stopped. What it replaces is moved into a folder, whose path goes into
 * `*set_aside` for free(); that stays NULL if there was nothing. */
bool backup_restore(const char *data_dir, const char *backup, bool may_replace, char **set_aside,
                    struct error *err);
