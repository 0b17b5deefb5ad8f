/* What steps have made before, in the tenant's part of the blob store. */
#pragma once

#include "build.h"

/* Does the step, and fills in the record's layer, which is on the shelf, and its config. */
typedef bool (*make_fn)(struct build *build, const void *context, struct step_record *record,
                        struct error *err);

/* The record of the step whose `inputs` are all that it depends on: the cached one if it is sound,
 * and otherwise a new one. Its layer is on the shelf and in the store. It lasts as the build does.
 */
const struct step_record *step_cache_obtain(struct build *build, struct bytes inputs, bool skips,
                                            make_fn make, const void *context, struct error *err);

/* Puts a layer that this host has into the store, unless it is there and not `forced`. */
bool step_cache_store_layer(struct build *build, const struct template_layer *layer, bool forced,
                            struct error *err);
