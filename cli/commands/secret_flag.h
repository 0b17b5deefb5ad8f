/* The value of --secret: NAME[@HOST[:PORT][/PATH]][,header=NAME][,prefix=TEXT][,env=VARIABLE]. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"

/* Borrowed, and added to. */
struct secret_uses {
    json_t *rules;   /* a policy's network_credential_rules */
    json_t *allowed; /* its egress.allow, or NULL to allow nothing */
    json_t *env;     /* NULL where variables cannot be set */
};

/* Without a host, it asks the server for those that the secret is bound to. */
bool secret_flag_read(const char *value, const struct secret_uses *uses, struct error *err);
