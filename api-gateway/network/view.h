/* A sandbox's policy and egress log, as the native API shows them. */
#pragma once

#include <jansson.h>

#include "schemas/messages.h"

/* A new reference. It is the document that was given, or for a policy that came through E2B's API,
 * one that is made from its rules. */
json_t *view_policy(const struct sandbox_network *network);

json_t *view_egress_entry(const struct egress_entry *entry);
