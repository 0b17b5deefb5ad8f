/* Carries a connection's bytes unread. Each direction ends by itself, and an error ends both. */
#pragma once

#include "flow.h"
#include "sniff.h"

/* `sniff` is that of the first bytes, of which there may be none yet. */
void relay_carry(const struct handover *handover, const struct sniff *sniff);
