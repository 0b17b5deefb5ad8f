/* Asking another program a short question. These block. */
#pragma once

#include "common/core/buffer.h"

struct version {
    char text[32]; /* such as "7.2.22" */
};

/* Runs `argv`, with no environment, and appends the start of its stdout and stderr to `output`.
 * Fails unless it exits with status 0, and soon. */
bool program_run(char *const *argv, struct buffer *output, struct error *err);

/* The first number with a dot that `PATH --version` prints. */
bool program_version(const char *path, struct version *version, struct error *err);

/* Compares as numbers, part by part. */
bool version_is_before(const char *version, const char *other);
