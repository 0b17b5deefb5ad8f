/* The sandboxes that exist. Every change of state goes through here, and so into Redis. */
#pragma once

#include "nodes.h"

struct sandbox {
    struct sandbox_record *record;
    struct node *node;    /* NULL while it is stored, and once it has ended */
    struct timer *expiry; /* of a failed one, which no worker watches */

    /* For driver.c. */
    TAILQ_HEAD(, operation) operations; /* unfinished, in the order accepted */
    uint64_t last_sequence;
    struct order *order;           /* under way, for the first operation */
    struct sandbox_status *report; /* from a heartbeat, kept until the order ends */
    uint64_t ordered_round;        /* the node's round when the last order ended */
    struct timer *alarm;           /* for what it waits for, and for its idle policy */
    uint64_t undisturbed_until;    /* after one of the broker's own operations has failed */

    struct failure *network_refusal; /* for network/: its host's, of the last delivery */
};

/* NULL once it is deleted. */
struct sandbox *sandbox_find(const char *id);

/* By id. */
const struct map *sandboxes_all(void);

/* Reads them from Redis, after the nodes. */
void sandboxes_load(task_fn done);

/* Fills in the spec's defaults, places the sandbox, and saves it as creating. */
struct sandbox *sandbox_create(const char *id, const char *tenant, const struct sandbox_spec *spec,
                               struct error *err);

/* The same for one that starts from a snapshot, and takes its sizes from that. */
struct sandbox *sandbox_create_from(const char *id, const char *tenant,
                                    const struct sandbox_spec *spec,
                                    const struct snapshot_record *snapshot, struct error *err);

/* Saves a changed copy of its record, with the same state and sizes. */
void sandbox_edit(struct sandbox *sandbox, const struct sandbox_record *record);

/* Gives a stored sandbox room on a host. The caller then sets a state that occupies it. */
void sandbox_enter_host(struct sandbox *sandbox, struct node *node);

/* Takes the state, and the revision and deadline if it has them. After STATE_DELETED the sandbox
 * can no longer be found, and the caller frees it once its operations have ended. */
void sandbox_apply(struct sandbox *sandbox, const struct sandbox_status *status);

void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state);
void sandbox_free(struct sandbox *sandbox);
