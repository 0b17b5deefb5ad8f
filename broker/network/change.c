#include "change.h"

#include "admission.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "delivery.h"
#include "driver.h"

enum {
    /* Later operations wait meanwhile, a delete among them. */
    PATIENCE_MS = 60 * 1000,
};

static void set_network(struct sandbox *sandbox, const struct sandbox_network *network)
{
    struct sandbox_record record = *sandbox->record;
    record.spec.network = *network;
    sandbox_edit(sandbox, &record);
    if (sandbox->node != NULL) {
        delivery_request(sandbox);
    }
}

static bool begin(struct sandbox *sandbox, struct operation *operation, struct error *err)
{
    const struct sandbox_network *old = &sandbox->record->spec.network;
    struct sandbox_network wish = operation->record->options.network;
    wish.standing_profiles = old->standing_profiles;
    AUTO_FREE struct sandbox_network *network = network_inherit(&wish, old, err);
    if (network == NULL) {
        return false;
    }
    operation->old_network = MESSAGE_COPY(sandbox_network, old);
    operation_begin(operation);
    free(TAKE(sandbox->network_refusal));
    set_network(sandbox, network);
    return true;
}

static bool wait_for_host(struct sandbox *sandbox, const struct operation_record *operation,
                          struct error *err)
{
    uint64_t now = clock_unix_ms();
    uint64_t give_up_at = operation->started_at + PATIENCE_MS;
    if (now >= give_up_at) {
        return error_set(err, ERR_TIMEOUT,
                         "the policy is stored, but not in force yet: the sandbox gets it as soon "
                         "as its host answers");
    }
    driver_advance_in(sandbox, give_up_at - now);
    return error_set(err, ERR_BUSY, "its host does not have the policy yet");
}

bool network_change(struct sandbox *sandbox, struct operation *operation, struct error *err)
{
    const struct operation_record *record = operation->record;
    if (record->action != ACTION_UPDATE || record->options.network.dialect == 0) {
        return true;
    }
    if (operation->old_network == NULL && !begin(sandbox, operation, err)) {
        return false;
    }
    if (delivery_is_pending(sandbox)) {
        return wait_for_host(sandbox, record, err);
    }
    AUTO_FREE struct failure *refusal = TAKE(sandbox->network_refusal);
    if (refusal == NULL) {
        return true;
    }
    set_network(sandbox, operation->old_network);
    return failure_check(refusal, err);
}
