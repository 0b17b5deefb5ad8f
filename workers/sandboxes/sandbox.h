/* A sandbox on this worker: a claimed VM, the errands that wait their turn on it, and its streams.
 * After it ends it is remembered for a while, for the broker and for orders that arrive late. */
#pragma once

#include "common/bus/bus.h"
#include "common/core/map.h"
#include "pools/pools.h"
#include "splice.h"

/* The file in a VM's folder that makes it a sandbox. */
#define CLAIM_FILE "claim"

struct sandbox;

/* Begins an errand. It leads to sandbox_commit, unless the sandbox ends first. */
typedef void (*errand_fn)(struct sandbox *sandbox, const void *order);

struct errand {
    TAILQ_ENTRY(errand) link;
    errand_fn begin; /* NULL: it only waits for the sandbox's end */
    struct bus_exchange
        *exchange; /* NULL for the worker's own errands, which a heartbeat reports */
    const void *order;
    done_fn done; /* see sandbox_submit_own */
};

struct sandbox {
    struct claim_record claim; /* owns its text */
    enum sandbox_state state;
    struct pool_request request;
    struct vm *vm;
    struct splices splices;
    struct {
        struct attachment *attachment; /* NULL without a NIC */
        bool needed;                   /* by its start */
        bool owes_trust;               /* the guest may lack the binding's CA */
        struct error *trust_failure;   /* while that is being sent */
        task_fn next;
    } network; /* see network.h */

    TAILQ_HEAD(, errand) errands;
    size_t errand_count;
    bool working; /* on the first errand */
    bool saving;
    struct task turn;

    struct timer *timer; /* for its deadline, and after its end for forgetting it */
    bool deadline_moved; /* by use, since the last commit */
    bool unrecorded;     /* the last write of its claim failed */
    bool unreported;     /* it changed by itself, and no heartbeat has been answered since */
    bool started;

    /* Set once it begins to end. */
    enum end_reason end_reason;
    struct error *end;
    bool vm_gone;
    bool retired; /* see sandbox_retire */
};

/* By id. */
extern struct map sandboxes;

/* `on_change` is told when a sandbox becomes unreported. */
void sandboxes_setup(void (*on_change)(void));

/* Copies the claim, and counts its shape as promised until the end. */
struct sandbox *sandbox_new(const struct claim_record *claim, enum sandbox_state state);

/* Queues an errand, or answers the exchange with the reason why not. */
void sandbox_submit(struct sandbox *sandbox, errand_fn begin, struct bus_exchange *exchange,
                    const void *order);

/* Queues an errand that answers for itself, on a sandbox that has not ended. `context` is its
 * order, and `done` is called with it once the errand is committed or the sandbox has ended. */
void sandbox_submit_own(struct sandbox *sandbox, errand_fn begin, done_fn done, void *context);

/* The order of the errand in progress. */
const void *sandbox_current_order(const struct sandbox *sandbox);

/* Finishes the errand in progress: stores the claim under a new revision, then answers. */
void sandbox_commit(struct sandbox *sandbox);

/* Finishes the errand in progress with a failure that leaves the sandbox as it was. */
void sandbox_refuse_errand(struct sandbox *sandbox, const struct error *why);

/* Ends it, whatever it is doing. `exchange`, unless NULL, is answered once the VMM has exited. */
void sandbox_delete(struct sandbox *sandbox, enum end_reason reason, struct bus_exchange *exchange);
void sandbox_fail(struct sandbox *sandbox, enum end_reason reason, const struct error *why);

/* Finishes the errand in progress by ending the VM of a sandbox that lives on elsewhere. It is then
 * forgotten, and not reported. Its streams and its other errands end with `why`. */
void sandbox_retire(struct sandbox *sandbox, const struct error *why);

/* Frees one that has ended, so that its id can be used again. */
void sandbox_forget(struct sandbox *sandbox);

/* A vm_end_fn, whose context is the sandbox. */
void sandbox_on_vm_end(void *context, enum end_reason reason, const struct error *why);

bool sandbox_has_ended(const struct sandbox *sandbox);

/* Borrows from the sandbox. */
struct sandbox_status sandbox_status(const struct sandbox *sandbox);

/* Fills `err` with why a sandbox that is not running cannot be used. Returns false. */
bool sandbox_refusal(const struct sandbox *sandbox, struct error *err);
bool sandbox_unknown(const char *id, struct error *err);
