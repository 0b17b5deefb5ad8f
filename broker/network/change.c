#include "change.h"

#include "admission.h"
#include "common/core/memory.h"
#include "delivery.h"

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
        return error_set(err, ERR_BUSY, "its host does not have the policy yet");
    }
    AUTO_FREE struct failure *refusal = TAKE(sandbox->network_refusal);
    if (refusal == NULL) {
        return true;
    }
    set_network(sandbox, operation->old_network);
    return failure_check(refusal, err);
}
