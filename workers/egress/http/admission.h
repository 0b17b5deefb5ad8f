/* Whether a request may go to its origin. */
#pragma once

#include "common/http/http.h"
#include "session.h"

/* In the log, for what no rule of the policy refuses, but inspection itself. */
#define INSPECTION_RULE "inspection"

/* Every name that the request gives for its server must be the flow's, and the policy must allow
 * every method that it names. Returns verdict->allowed. */
bool admission_judge(const struct session *session, const struct http_request *asked,
                     const char *target, struct verdict *verdict);

/* The method that a header names in place of the request's own, or NULL. */
const char *admission_override(const struct http_request *asked);

/* If the request, which may lack any part, is for a tunnel: fills the verdict. */
bool admission_refuses_tunnel(const struct http_request *asked, struct verdict *verdict);
