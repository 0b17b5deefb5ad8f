/* A sandbox's network, through its life. Without a NIC it has none, and these do nothing. */
#pragma once

#include "network/attachment.h"
#include "sandbox.h"

/* Fails if an order needs a network that a guest with or without a NIC will not have here. */
bool sandbox_network_check(bool needs_network, bool nic, struct error *err);

/* Begins to attach the VM that a start or restore has just got. `snapshot` and its folder are NULL
 * for a start. */
void sandbox_network_attach(struct sandbox *sandbox, const struct start_order *order,
                            const struct snapshot_description *snapshot, const char *folder);

/* The end of that: goes on to `next` once the policy is in force, or else fails the sandbox. */
void sandbox_network_confirm(struct sandbox *sandbox, task_fn next);

/* Gives a running guest any CA that it has yet to get, and goes on to `next`. */
void sandbox_network_send_trust(struct sandbox *sandbox, task_fn next);

/* Takes a sandbox_order. */
void errand_set_network(struct sandbox *sandbox, const void *order);

/* Asks the gateway for EGRESS_READ_LOG or EGRESS_STAND_INS, and completes with an egress_answer.
 * If it cannot ask, it fills `err` and does not complete. */
bool sandbox_network_ask(const struct sandbox *sandbox, const struct egress_order *question,
                         reply_fn done, void *context, struct error *err);

/* Serves METHOD_EGRESS_LOG, and takes the stream. */
void sandbox_network_serve_log(const struct sandbox *sandbox, struct stream *stream,
                               struct bytes request);
