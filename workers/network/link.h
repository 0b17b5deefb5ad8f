/* The worker's link to warren-egress. It is dialled again for as long as the worker runs. */
#pragma once

#include "common/core/loop.h"
#include "schemas/messages.h"

enum egress_link_state {
    EGRESS_ABSENT, /* nothing listens, so no sandbox has a network or a connection */
    EGRESS_LOST,   /* it may live, and be carrying connections under the policies that it had */
    EGRESS_LINKED,
};

/* `on_change` is told of each new state. A new link has no sandbox attached. */
void egress_link_start(task_fn on_change);

enum egress_link_state egress_link_state(void);

/* Only while linked. Takes the descriptors. `done`, unless NULL, gets an egress_answer; the link's
 * end gives it ERR_DISCONNECTED. */
void egress_link_call(const struct egress_order *order, const int *fds, size_t fd_count,
                      reply_fn done, void *context);

/* The calls with that context will not complete. */
void egress_link_forget(const void *context);
