/* Which headers cross the proxy, in each direction. It does no I/O. */
#pragma once

#include "common/http/head.h"
#include "proxy.h"

/* The protocol that the request asks to switch to, if the proxy can carry it, or else NULL. */
const char *rewrite_upgrade(const struct http_request *http);

/* Adds to `out` the headers for the guest. http_client_start leaves out those for one hop. */
void rewrite_request(const struct http_request *http, const struct proxy_options *options,
                     struct header_list *out);

/* Adds to `out` the headers that the client is to get. */
void rewrite_response(const struct http_request *http, const struct proxy_options *options,
                      const struct http_head *response, struct header_list *out);
