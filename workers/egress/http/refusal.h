#pragma once

#include "common/http/http.h"

/* Answers in the origin's stead, in words that an agent can act on, and finishes the exchange.
 * `rule` is NULL if the request was allowed, and then failed. */
void refusal_send(struct http_exchange *exchange, int status, const char *rule, const char *reason);
