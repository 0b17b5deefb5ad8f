#include "waking.h"

#include "cluster.h"
#include "common/core/memory.h"
#include "common/host/id.h"
#include "sandboxes.h"

enum {
    WAKE_WAIT_MS = 300000,
};

struct waking {
    reply_fn done;
    void *context;
};

bool sandbox_wakes_for(const struct sandbox_record *sandbox, enum sandbox_use use)
{
    const struct idle_policy *policy = &sandbox->spec.idle;
    bool is_wanted = (use != USE_PASSIVE && policy->wake_on_access) ||
                     (use == USE_COMMAND && policy->wake_on_command);
    return is_wanted && sandbox_is_asleep(sandbox);
}

static void on_operated(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct waking *waking = context;
    const struct operate_reply *answer = reply;
    struct error failure;
    if (err != NULL) {
        waking->done(waking->context, NULL, err);
    } else if (!failure_check(&answer->operation.failure, &failure)) {
        waking->done(waking->context, NULL, &failure);
    } else if (answer->sandbox.state == 0) {
        error_set(&failure, ERR_NO_SANDBOX, "the sandbox %s is gone", answer->operation.sandbox_id);
        waking->done(waking->context, NULL, &failure);
    } else {
        waking->done(waking->context, &answer->sandbox, NULL);
    }
}

void sandbox_wake(const struct sandbox_record *sandbox, reply_fn done, void *context)
{
    struct id operation_id = id_new(OPERATION_ID_PREFIX);
    struct operate_request order = {
        .operation_id = operation_id.text,
        .sandbox_id = sandbox->id,
        .tenant = sandbox->tenant,
        .action = ACTION_WAKE,
        .deadline = {.timeout_ms = sandbox->spec.deadline.timeout_ms, .only_extend = true},
        .wait_ms = WAKE_WAIT_MS,
    };
    struct waking *waking = NEW(struct waking);
    *waking = (struct waking){done, context};
    cluster_operate(&order, on_operated, waking);
}
