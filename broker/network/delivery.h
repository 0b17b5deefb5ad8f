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
    bool (*includes)(const char *tenant, const struct sandbox_network *network,
                     const void *subject);
    const void *subject; /* borrowed only during the call */
};

/* Delivers to the sandboxes in scope, and stops the builds in scope. Answers the call with a copy
 * of `reply` once that is done and the change is saved. If some take too long, the reply counts
 * them. */
void delivery_answer(struct bus_exchange *exchange, struct delivery_scope scope,
                     const struct network_reply *reply);

/* A worker has stopped an attempt of that build, or `err` says why that is not known. */
void delivery_note_build_stopped(const char *build_id, const struct error *err);
