/* A connection, from its accept until it is refused or has a carrier.
 *
 * What the guest sends first decides, and no time limit does: waiting gains a guest nothing. Since
 * some servers speak first, an origin that may be relayed to is dialled meanwhile. If it does
 * speak, the relay takes over, and screens the guest's first bytes when they come. */
#pragma once

struct flow;

/* Takes `fd`. */
void opening_start(struct flow *flow, int fd);
