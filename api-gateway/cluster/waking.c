#include "waking.h"

#include <sys/param.h>

#include "cluster.h"
#include "common/core/memory.h"
#include "common/host/id.h"
#include "ingress.h"
#include "sandboxes.h"

enum {
    WAKE_WAIT_MS = 300000,
    /* The least that a sandbox gets after it has resumed by itself, as with E2B. */
    AUTO_RESUME_TIMEOUT_MIN_MS = 300000,
};

struct waking {
    reply_fn done;
    void *context;
};

bool sandbox_wakes_for(const struct sandbox_record *sandbox, enum sandbox_use use)
{
    if (use == USE_PASSIVE || !sandbox_is_asleep(sandbox)) {
        return false;
    }
    const struct idle_policy *policy = &sandbox->spec.idle;
    return policy->wake_on_access || (use == USE_COMMAND && policy->wake_on_command) ||
           ingress_of(sandbox).auto_resume;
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
    uint64_t least_ms = ingress_of(sandbox).auto_resume ? AUTO_RESUME_TIMEOUT_MIN_MS : 0;
    struct operate_request order = {
        .operation_id = operation_id.text,
        .sandbox_id = sandbox->id,
        .tenant = sandbox->tenant,
        .action = ACTION_WAKE,
        .deadline.timeout_ms = MAX(sandbox->spec.deadline.timeout_ms, least_ms),
        .deadline.only_extend = true,
        .wait_ms = WAKE_WAIT_MS,
    };
    struct waking *waking = NEW(struct waking);
    *waking = (struct waking){done, context};
    cluster_operate(&order, on_operated, waking);
}
