/* What one tenant's requests may hold of this gateway at a time. Each claim needs request->tenant,
 * and lasts until the request ends. */
#pragma once

#include "request.h"

/* For a request that reaches a guest or follows a log. Fails with ERR_RATE_LIMITED. */
bool request_claim_stream(struct request *request, struct error *err);

/* For memory whose size the client chooses. Fails with ERR_RATE_LIMITED or ERR_UNAVAILABLE. */
bool request_claim_memory(struct request *request, size_t size, struct error *err);
