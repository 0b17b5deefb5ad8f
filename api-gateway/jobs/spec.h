#pragma once

#include "web/request.h"

/* Reads one job. The spec borrows from the JSON and the request. Its files are appended to `input`
 * as one job_input, of spec->input_size bytes. */
bool job_read_spec(struct request *request, json_t *body, struct job_spec *spec,
                   struct buffer *input, struct error *err);
