/* A sandbox's access token, which opens its envd, and the signatures that clients make with it. */
#pragma once

#include "common/host/digest.h"
#include "schemas/messages.h"

/* Derived from the sandbox's secret, so it is the same on every gateway and across pauses. */
struct digest envd_token(const struct sandbox_record *sandbox);

bool envd_token_opens(const struct sandbox_record *sandbox, const char *token);

/* What a signed URL says. The text is borrowed, and NULL where the URL has none. */
struct signed_url {
    const char *path;
    const char *operation; /* "read" or "write" */
    const char *user;
    const char *expiration;
    const char *signature;
};

/* A signature made ready to be tried against many tokens, each at a cost that does not depend on
 * the URL's length. */
struct signature;

/* Fails with ERR_UNAUTHORIZED if the signature is malformed, or has expired by `now_ms`. */
struct signature *signature_read(const struct signed_url *url, uint64_t now_ms, struct error *err);

bool signature_is_by(const struct signature *signature, const struct digest *token);

void signature_free(void *signature);
