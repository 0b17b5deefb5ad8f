/* Reads a request's body as its route asks. The router does this before it calls a handler. */
#pragma once

#include "request.h"

void body_read(struct request *request, step_fn next);

/* For a BODY_STREAMED route that checks a token first: reads the body as BODY_BYTES would. */
void body_read_bytes(struct request *request, step_fn next);

/* One JSON object, as a new reference. No text counts as {}. */
json_t *body_parse_object(struct bytes text, struct error *err);

/* The same into request->json, from text in request->body, which it frees. */
bool body_parse(struct request *request, struct bytes text, struct error *err);
