/* Reads one rule of a policy. What it gives lasts as long as the request. */
#pragma once

#include "web/request.h"

/* In lower case, and without a final dot. "*" gives the empty text, which is any host. */
const char *rule_host(struct request *request, const char *text);

/* An object, or a string: [METHOD,... ][http[s]://]HOST[:PORT[-PORT]][/PATH]. It leaves
 * `allow` alone, and `label` unless there is a rule_id. */
bool rule_read(struct request *request, const json_t *value, struct egress_rule *rule,
               struct error *err);

/* A non-empty array of methods, if the field is there. */
bool rule_read_methods(struct request *request, const json_t *object, const char *field,
                       struct texts *methods, struct error *err);

/* A non-empty text, if the field is there. */
bool rule_read_label(const json_t *object, const char *field, const char **label,
                     struct error *err);

/* Whether the rules allow no name, but do allow a public resolver or one of `resolvers`. That is
 * how users of SPACE and E2B ask for DNS to go with their allowed addresses. */
bool rules_ask_for_dns(struct egress_rule_list rules, struct texts resolvers);
