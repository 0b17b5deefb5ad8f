/* Reads a request's body as its route asks. The router does this before it calls a handler. */
#pragma once

#include "request.h"

void body_read(struct request *request, step_fn next);
