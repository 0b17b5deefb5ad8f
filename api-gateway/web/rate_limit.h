#pragma once

#include "request.h"

/* A step for a request whose key is known. Fails with ERR_RATE_LIMITED. */
void with_rate_limit(struct request *request, step_fn next);
