/* A JSON Lines file of jobs, as editors and shells really save one. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

/* Reads the file, or stdin for "-", as UTF-8. */
bool job_file_read(const char *path, struct buffer *text, struct error *err);

struct job_cursor {
    struct bytes rest;
    size_t line; /* of the job last taken; starts at 0 */
};

/* Takes the next job, as a new reference. At the end it succeeds with NULL. */
bool job_file_next(struct job_cursor *cursor, json_t **job, struct error *err);
