/* Compiles the native API's policy documents. Results borrow from the JSON and the request. */
#pragma once

#include "web/request.h"

/* The policy at `field` of `body`. Without the field, `network` is left alone. */
bool document_read_policy(struct request *request, const json_t *body, const char *field,
                          struct sandbox_network *network, struct error *err);

#define PROFILES_HEADER "x-space-egress-profiles"

/* That header's +NAME and -NAME, which a create may send on every surface. */
bool document_read_profile_changes(struct request *request, struct texts *changes,
                                   struct error *err);

/* A create's `network_policy`, and that header. */
bool document_read_create(struct request *request, const json_t *body,
                          struct sandbox_network *network, struct error *err);

/* A PATCH's `network_policy`: {mode, policy}. */
bool document_read_change(struct request *request, const json_t *body,
                          struct sandbox_network *network, struct error *err);

/* These two fill in the policy and the document of one that has its kind and name. */
bool document_read_ceiling(struct request *request, const json_t *document,
                           struct operator_policy *ceiling, struct error *err);
bool document_read_profile(struct request *request, const json_t *document,
                           struct operator_policy *profile, struct error *err);

/* Sets `*text` to a document as it is stored, within POLICY_JSON_MAX. */
bool document_text(struct request *request, const json_t *document, const char **text,
                   struct error *err);

bool profile_name_is_valid(const char *name);
