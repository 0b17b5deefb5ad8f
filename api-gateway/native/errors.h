/* The native API's two envelopes for errors. */
#pragma once

#include "web/request.h"

/* {code, message, retryable}, and `details` if there are any. `sandbox_id` may be NULL. */
json_t *native_error_json(const struct error *err, const char *sandbox_id);

/* The call that would make a sandbox in that state run, or NULL if there is none. For free(). */
char *native_wake_hint(const char *sandbox_id, const char *state);

void native_send_flat_error(struct request *request, const struct error *err);

/* For the routes under an attach token. */
void native_send_nested_error(struct request *request, const struct error *err);
