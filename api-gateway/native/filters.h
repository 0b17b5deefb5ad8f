/* The query that filters a list of sandboxes or of jobs. */
#pragma once

#include "cluster/sandboxes.h"
#include "web/request.h"

/* Reads `template`, `name` and each `metadata.KEY` into `filter`, which borrows from the request.
 * Each `state` adds STATE_BITs to `*states`; `parse_state` gives 0 for an unknown name. */
bool native_read_filter(struct request *request, struct sandbox_filter *filter,
                        uint64_t (*parse_state)(const char *name), uint64_t *states,
                        struct error *err);
