/* Brings running and paused sandboxes' bindings up to date on their hosts. A delivery is repeated
 * until the host confirms it, or the sandbox no longer has a VM. None is stored: a broker delivers
 * to all of a host's sandboxes whenever that host connects. */
#pragma once

#include "sandboxes.h"

void delivery_request(struct sandbox *sandbox);

/* For a worker that has just connected, and may have lost the values of secrets. */
void delivery_request_on(const struct node *node);

/* When it no longer is, the sandbox's driver is called, and sandbox->network_refusal says whether
 * the host refused. */
bool delivery_is_pending(const struct sandbox *sandbox);

struct delivery_scope {
    bool (*includes)(const struct sandbox_record *sandbox, const void *subject);
    const void *subject; /* borrowed only during the call */
};

/* Delivers to the sandboxes in scope, and answers the call with a copy of `reply` once the change
 * is saved and they all have it. If some take too long, the reply counts them. */
void delivery_answer(struct bus_exchange *exchange, struct delivery_scope scope,
                     const struct network_reply *reply);
