/* What one tenant's requests may hold of this gateway at a time. Each claim needs request->tenant,
 * and lasts until the request ends. */
#pragma once

#include "request.h"

/* The server whose connections are shared out. */
void claims_set_server(const struct http_server *server);

/* SIZE_MAX while connections are plentiful, and then the number left. Nobody may hold more than
 * that, so however many are greedy, a newcomer finds room. */
size_t claims_scarce_room(void);

/* For a request that reaches a guest, follows a log or waits. Fails with ERR_RATE_LIMITED. */
bool request_claim_stream(struct request *request, struct error *err);

/* For memory whose size the client chooses. Fails with ERR_RATE_LIMITED or ERR_UNAVAILABLE. */
bool request_claim_memory(struct request *request, size_t size, struct error *err);

/* For output that is gathered into one answer. It is counted apart from bodies, so that a tenant
 * whose commands talk too much can still send the request that kills them. */
bool request_claim_output(struct request *request, size_t size);
