/* Parses the values of a list's query. It does no I/O. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "common/core/error.h"

/* "running", "paused" or both, joined by a comma. Adds STATE_BITs to `*states`. */
bool e2b_parse_states(const char *list, uint64_t *states, struct error *err);

/* KEY=VALUE&..., where each key and value is still percent-encoded twice. Adds to `metadata`. */
bool e2b_parse_metadata(const char *pairs, json_t *metadata, struct error *err);
