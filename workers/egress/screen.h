/* Keeps TLS and HTTP from slipping through the relay, where they could ask an allowed address for
 * another site: sent late, in pieces, or after PostgreSQL's request for TLS. */
#pragma once

#include "flow_state.h"
#include "sniff.h"

/* Whether a connection that began like this may be relayed. It fills `verdict` only to refuse. */
bool screen_opening(const struct flow *flow, const struct sniff *sniff, struct verdict *verdict);

enum screening {
    SCREEN_MORE, /* send the `passed` bytes, and ask again when there are more */
    SCREEN_CLEAR,
    SCREEN_REFUSED,
};

/* `sent` is all that the guest has sent so far. */
enum screening screen_relayed(struct flow *flow, struct bytes sent, size_t *passed,
                              struct verdict *verdict);
