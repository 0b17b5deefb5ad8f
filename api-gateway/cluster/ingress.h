/* What a create asks of gateways rather than of the broker. It is kept in the spec's ingress_json,
 * beside the key that ports/access.h reads. A sandbox made by another surface has the defaults. */
#pragma once

#include "web/request.h"

struct e2b_options {
    bool is_public;
    bool auto_resume;
    const char *mask_request_host; /* or NULL */
    json_t *deny_out; /* only read: an array, if it was made before there were policies */
};

/* The result borrows from the request. */
const char *e2b_options_text(struct request *request, const struct e2b_options *options);
struct e2b_options e2b_options_of(struct request *request, const struct sandbox_record *sandbox);
