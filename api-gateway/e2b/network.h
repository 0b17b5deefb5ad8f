/* E2B's network options: compiled into a policy, and shown again. */
#pragma once

#include "web/request.h"

/* From a create's body, request->json. The result lasts as long as the request. */
bool e2b_read_network(struct request *request, struct sandbox_network *network, struct error *err);

/* From the body of PUT /sandboxes/{id}/network, which has the same fields at its top. */
bool e2b_read_network_change(struct request *request, struct sandbox_network *network,
                             struct error *err);

/* Sets `allowInternetAccess` in a sandbox's view, and adds to its `network`. */
void e2b_view_network(json_t *view, const struct sandbox_network *network);
