/* Whether a heartbeat comes from the node that it names. */
#pragma once

#include "schemas/messages.h"

bool node_identity_setup(struct error *err);
bool node_identity_check(const struct heartbeat *beat, struct error *err);

/* The same for any other call. */
bool node_identity_check_token(const char *name, const char *token, struct error *err);
