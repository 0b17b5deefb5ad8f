/* Collects the secrets that a policy takes into its sandbox_network, while it is being read. */
#pragma once

#include "web/request.h"

/* In lower case, and checked. It lasts as long as the request. NULL on failure. */
const char *secret_name_read(struct request *request, const char *text, struct error *err);

/* Notes that the policy takes a stored secret, or a credential reference, by this name. */
bool secret_use_stored(struct request *request, struct sandbox_network *network, const char *name,
                       struct error *err);

/* Notes a value that came in the request, and may go only to `host`. */
bool secret_use_inline(struct request *request, struct sandbox_network *network,
                       struct inline_secret secret, struct error *err);

/* Reads {address: "HOST:PORT", username, password}, and takes the password out of `document`, which
 * is a copy of that object. */
bool secret_use_proxy(struct request *request, struct sandbox_network *network, const json_t *proxy,
                      json_t *document, struct error *err);
