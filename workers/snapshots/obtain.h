#pragma once

#include "local.h"

/* `local` is borrowed, and NULL on failure. */
typedef void (*obtain_fn)(void *context, struct local *local, const struct error *err);

/* Finds a local copy that is sound, or else fetches one. Callers that want the same snapshot share
 * the work. The description has passed objects_check_description, and both messages are borrowed
 * until it is done. */
void obtain_snapshot(const struct snapshot_description *description,
                     const struct snapshot_access *access, obtain_fn done, void *context);
