/* One rule against one question. */
#pragma once

#include "paths.h"
#include "policy.h"

enum match {
    MATCH_NO,
    MATCH_MAYBE, /* it depends on what the question leaves open */
    MATCH_YES,
};

/* A rule, with its host parsed. */
struct matcher {
    const struct egress_rule *rule;
    enum host_kind kind;
    struct network network;
};

/* It borrows the rule. 0.0.0.0/0 is any host, as its users mean it. */
struct matcher matcher_of(const struct egress_rule *rule);

bool matcher_has_name(const struct matcher *matcher, const char *name);
bool rule_reads_requests(const struct egress_rule *rule);

/* Host and port alone. A question without a port leaves that open. */
enum match match_destination(const struct matcher *matcher, const struct question *question,
                             bool trust_claims);

/* Methods and path alone. `path` is of the question's target. */
enum match match_traffic(const struct egress_rule *rule, const struct question *question,
                         struct path *path, bool must_be_sure);
