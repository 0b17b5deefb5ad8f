/* A snapshot's objects in the blob store: one for each base, in order, and then its own. */
#pragma once

#include "archive.h"
#include "local.h"

enum {
    OBJECT_OWN = BASE_COUNT,
    OBJECT_COUNT,
};

/* Fails unless this release can read what `description` describes. */
bool objects_check_description(const struct snapshot_description *description, struct error *err);

bool objects_check_key(const struct snapshot_access *access, struct error *err);

/* These borrow from their arguments. The grant is NULL if `access` has none for the object. */
const struct blob_grant *object_grant(const struct snapshot_description *description,
                                      const struct snapshot_access *access, size_t object);
struct archive object_archive(const struct snapshot_description *description,
                              const struct snapshot_access *access, size_t object,
                              const char *folder);
