/* Steps (web/steps.h) that take a request without an API key to a sandbox's guest. They use
 * request->state, so set that afterwards. */
#pragma once

#include "web/request.h"

#define ENVD_TOKEN_HEADER "x-access-token"

/* Sets request->sandbox from the request's target (target.h). It checks no token. */
void with_target_sandbox(struct request *request, step_fn next);

/* For when the caller's right to request->sandbox is established: with_guest, but a pause will cut
 * the streams of request->guest. */
void with_e2b_guest(struct request *request, step_fn next);

/* Both of the above, for a caller with the sandbox's access token. */
void with_envd_access(struct request *request, step_fn next);

/* Likewise, but a URL that is signed for `operation` does as well, and need not name a sandbox. */
void with_signed_access(struct request *request, const char *operation, step_fn next);
