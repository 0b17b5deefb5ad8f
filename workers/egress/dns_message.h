/* A guest's DNS queries, and the answers to them. Pure. Nothing of a query is ever sent on: the
 * resolver is asked afresh, for the name and type alone. */
#pragma once

#include <arpa/nameser.h>

#include "common/core/buffer.h"

struct dns_query {
    uint16_t id;
    uint16_t flags;
    uint16_t type;
    /* In lower case. A byte that no host's name has becomes `?`, so that no rule matches it. */
    char name[HOST_NAME_SIZE_MAX + 1];
    uint8_t question[NS_MAXCDNAME + NS_QFIXEDSZ]; /* as it came */
    size_t question_size;
    ns_rcode fault; /* unless 0, the only answer that it gets */
};

/* False if it deserves no answer at all. */
bool dns_query_parse(struct bytes packet, struct dns_query *query);

/* These fill an empty `out`. Addresses are in host order. */
void dns_answer(const struct dns_query *query, ns_rcode code, const uint32_t *addresses,
                size_t count, struct buffer *out);

/* Makes the resolver's own reply to the same question the answer. One of more than `size_max`
 * bytes tells the guest to ask again over TCP. */
void dns_answer_with(const struct dns_query *query, struct bytes reply, size_t size_max,
                     struct buffer *out);
