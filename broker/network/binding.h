/* Makes what a host enforces out of a sandbox's policy and all that it refers to: profiles,
 * ceilings, secrets and the tenant's certificate authority, each as it is now. */
#pragma once

#include "common/host/digest.h"
#include "schemas/messages.h"

/* False for one that has neither a policy nor a profile, whose binding allows nothing. */
bool binding_is_wanted(const struct sandbox_network *network);

/* For free(). It holds secrets' values, so it goes only into an order. Its revision is above that
 * of every earlier binding. Whatever cannot be found is left out, which never grants more. */
struct egress_binding *binding_for(const char *tenant, const struct sandbox_network *network);

/* Changes with the ceilings, profiles and stored secrets that a binding would have. It is made of
 * nothing secret, so it may be stored. */
struct digest binding_digest(const char *tenant, const struct sandbox_network *network);

/* Whether its owner asked for access, so that a host without a network must refuse it. */
bool binding_needs_network(const struct sandbox_network *network);

/* Whether its profiles exist, and go with its policy. */
bool binding_check_profiles(const struct sandbox_network *network, struct error *err);

/* For what is sealed in an inline_secret. For free(). */
char *binding_inline_purpose(const char *tenant, const struct inline_secret *secret);
