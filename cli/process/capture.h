/* One of a command's outputs, kept in memory for --json. Past a limit, the middle is dropped. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

enum {
    CAPTURE_HALF_MAX = 8 * MIB,
};

/* Starts zeroed. */
struct capture {
    struct buffer head;
    struct buffer tail;
    uint64_t dropped;
};

void capture_append(struct capture *capture, struct bytes bytes);

/* Sets NAME (as text), NAME_base64 (exactly) and NAME_dropped_bytes, and frees the capture. */
void capture_finish(struct capture *capture, const char *name, json_t *object);
