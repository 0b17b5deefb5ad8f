/* Finds the sandbox of a signed URL that names none, as is the case with E2B_SANDBOX_URL set. */
#pragma once

#include "tokens.h"

/* `sandbox_id` is borrowed, and NULL on failure: ERR_UNAUTHORIZED, or ERR_RATE_LIMITED. */
typedef void (*signer_fn)(void *context, const char *sandbox_id, const struct error *err);

/* `signature` is borrowed until `done`. */
void signer_find(const struct signature *signature, signer_fn done, void *context);
