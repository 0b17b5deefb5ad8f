/* The host name of a sandbox's port: PORT-LABEL.DOMAIN. The label is the sandbox's id as E2B's
 * clients and DNS can take it: its UUID's 32 hex digits. A returned `char *` is for free(). */
#pragma once

#include "common/host/id.h"
#include "common/http/http.h"

struct id sandbox_label(const char *sandbox_id);

/* False if `label` is not one. */
bool sandbox_id_of_label(const char *label, struct id *sandbox_id);

/* The `domain` setting, or else the host that the request came to, with `localhost` in place of an
 * IP address. It may end in a port. */
char *port_domain(const struct http_request *http);

/* "https" or "http", as the client sees it through any load balancer. */
const char *client_scheme(const struct http_request *http);

char *port_url(const struct http_request *http, const char *sandbox_id, uint16_t port);
