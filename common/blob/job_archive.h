/* The one object that holds what an attempt at a job left. Its job_result says where each is:
 *
 *   output      records: a 32-bit big-endian length and a job_output; then a length of 0
 *   artifacts   their bytes, end to end
 *   index       a job_artifacts */
#pragma once

#include "schemas/messages.h"

void job_archive_add_output(const struct job_output *output, struct buffer *out);
void job_archive_end_output(struct buffer *out);

/* Takes the first record off `records`, for free(). Without one it gives NULL, and `err->code` is
 * ERR_NOT_READY if more bytes are needed, ERR_NOT_FOUND at the end, or else that of the damage. */
struct job_output *job_archive_take_output(struct buffer *records, struct error *err);
