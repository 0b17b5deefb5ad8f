/* The output that one answer holds: of each stream, as much as --exec-output-kib allows, or less if
 * the gateway has no more memory for the tenant. */
#pragma once

#include <jansson.h>

#include "common/core/excerpt.h"
#include "web/request.h"

struct capture {
    struct request *request; /* which outlives it */
    struct excerpt out;
    struct excerpt errors;
};

struct capture capture_new(struct request *request);
void capture_add(struct capture *capture, bool is_stderr, struct bytes bytes);

/* Each adds both streams to `result`, with the counts of what was dropped from them. Add nothing to
 * the capture afterwards. The first also sets output_truncated if anything was. */
void capture_view_base64(struct capture *capture, json_t *result);
void capture_view_text(struct capture *capture, json_t *result);

void capture_free(struct capture *capture);
