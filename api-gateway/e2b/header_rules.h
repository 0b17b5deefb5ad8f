/* E2B's `rules`, which set headers in a sandbox's HTTPS requests. */
#pragma once

#include "web/request.h"

/* Reads options.rules. `stored` is a copy of that field, from which it takes literal secrets out.
 */
bool e2b_read_header_rules(struct request *request, const json_t *options, json_t *stored,
                           struct sandbox_network *network, struct error *err);
