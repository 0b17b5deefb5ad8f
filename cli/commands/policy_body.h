/* The flags that describe a network policy, and the document that they make. */
#pragma once

#include <jansson.h>

#include "syntax/flags.h"

/* --allow, --deny and --policy, which ceilings take too. */
extern const struct flag rule_flags[];

/* --allow and --deny alone. */
extern const struct flag list_of_rules_flags[];

/* The rest of what a sandbox takes. */
extern const struct flag network_flags[];

/* The file of --policy, or else an empty document, with the flags' additions. */
json_t *policy_body(const struct arguments *arguments, struct error *err);

/* Adds what the flags say to a policy. --policy is not among them. */
bool policy_extend(json_t *policy, const struct arguments *arguments, struct error *err);

/* If any of the flags is given, sets `network_policy` in a create's body, and adds to its `env`. */
bool policy_add_to(json_t *body, const struct arguments *arguments, struct error *err);

/* Appends each value of a flag to the array. Commas separate values too. */
bool policy_append_values(json_t *array, const struct arguments *arguments, const char *flag,
                          struct error *err);
