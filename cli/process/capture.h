/* A command's outputs, kept in memory for --json. Past a limit, the middle is dropped. */
#pragma once

#include <jansson.h>

#include "common/core/excerpt.h"

enum {
    CAPTURE_MAX = 16 * MIB,
};

/* Sets NAME (as text), NAME_base64 (exactly) and NAME_dropped_bytes, and frees the excerpt. */
void capture_finish(struct excerpt *output, const char *name, json_t *object);
