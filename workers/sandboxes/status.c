/* What is said of a sandbox, to the broker and to those who cannot use it. */
#include "sandbox.h"

bool sandbox_has_ended(const struct sandbox *sandbox)
{
    return sandbox->state == STATE_FAILED || sandbox->state == STATE_DELETED;
}

struct sandbox_status sandbox_status(const struct sandbox *sandbox)
{
    const struct claim_record *claim = &sandbox->claim;
    struct sandbox_status status = {
        .id = claim->sandbox_id,
        .state = claim->paused ? STATE_PAUSED : STATE_RUNNING,
        .revision = claim->revision,
        .expires_at = claim->expires_at,
        .from_pool = claim->from_pool,
    };
    if (sandbox_has_ended(sandbox)) {
        status.state = sandbox->state;
        status.end_reason = sandbox->end_reason;
        status.end_message = sandbox->state == STATE_FAILED ? sandbox->end->message : "";
    } else if (!sandbox->started) {
        status.state = STATE_CREATING;
    }
    return status;
}

bool sandbox_unknown(const char *id, struct error *err)
{
    return error_set(err, ERR_NO_SANDBOX, "there is no sandbox %s", id);
}

bool sandbox_refusal(const struct sandbox *sandbox, struct error *err)
{
    const char *id = sandbox->claim.sandbox_id;
    const char *state = sandbox_state_name(sandbox->state);
    switch (sandbox->state) {
    case STATE_DELETING:
    case STATE_DELETED:
        return error_set(err, ERR_NO_SANDBOX, "sandbox %s has been deleted", id);
    case STATE_FAILED:
        error_set(err, ERR_NOT_RUNNING, "sandbox %s has failed: %s", id, sandbox->end->message);
        return error_detail(err, state);
    case STATE_PAUSING:
    case STATE_PAUSED:
        error_set(err, ERR_NOT_RUNNING, "sandbox %s is %s", id, state);
        return error_detail(err, state);
    default:
        return error_set(err, ERR_NOT_READY, "sandbox %s is not ready yet", id);
    }
}
