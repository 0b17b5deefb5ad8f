/* Makes programs trust the CA under which the egress gateway inspects TLS, in any image. */
#pragma once

#include "schemas/messages.h"

/* At each entry into a root. An image that resists any of it still boots. */
void trust_setup(void);

/* Takes a certificate as PEM. An empty one, or the one that it has, changes nothing. */
bool trust_add(const char *certificate, struct error *err);

/* The same, off the path of a create: shortly, or at trust_settle if that is sooner. A failure is
 * only logged, since a full disk must not keep a sandbox from starting. */
void trust_add_soon(const char *certificate);

/* Before anything that could look at the certificates. */
void trust_settle(void);

/* Takes the certificate out of the root again. */
bool trust_remove(struct error *err);

/* Adds a sample and takes it back, in a guest that has no certificate. Drops one that is due soon.
 */
void trust_rehearse(void);

/* For programs that carry a list of their own. Empty until there is a certificate. */
struct variable_list trust_variables(void);
