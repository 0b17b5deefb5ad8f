/* What a create asks of gateways rather than of the broker, which keeps it in the spec's
 * ingress_json. Only E2B's create has words for it, but it holds on every surface. */
#pragma once

#include <jansson.h>

#include "schemas/messages.h"

struct ingress {
    bool is_public;                /* see ports/access.h */
    bool auto_resume;              /* see waking.h */
    char host_mask[LABEL_MAX + 1]; /* the Host that the guest's servers see; "": the client's */
};

/* For free(). */
char *ingress_text(const struct ingress *ingress);

struct ingress ingress_of(const struct sandbox_record *sandbox);

/* A new reference to E2B's denyOut, for a sandbox from before there were policies; or NULL. */
json_t *ingress_old_denials(const struct sandbox_record *sandbox);
