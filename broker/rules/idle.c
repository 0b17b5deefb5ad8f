#include "idle.h"

#include "common/core/text.h"
#include "lifecycle.h"

enum depth {
    DEPTH_AWAKE,
    DEPTH_PAUSED,
    DEPTH_SUSPENDED,
    DEPTH_STOPPED,
    DEPTH_DELETED,
};

static enum depth depth_of_state(enum sandbox_state state)
{
    switch (state) {
    case STATE_PAUSED:
        return DEPTH_PAUSED;
    case STATE_SUSPENDED:
        return DEPTH_SUSPENDED;
    case STATE_STOPPED:
        return DEPTH_STOPPED;
    default:
        return DEPTH_AWAKE;
    }
}

static enum depth depth_after(enum sandbox_action action)
{
    switch (action) {
    case ACTION_SUSPEND:
        return DEPTH_SUSPENDED;
    case ACTION_STOP:
        return DEPTH_STOPPED;
    case ACTION_DELETE:
        return DEPTH_DELETED;
    default:
        return DEPTH_PAUSED;
    }
}

/* It should be running, so it is treated as its worker would treat it. */
static struct idle_step step_of_displaced(const struct sandbox_record *record, uint64_t now)
{
    const struct deadline *deadline = &record->spec.deadline;
    if (!deadline->fixed || now < record->expires_at) {
        return (struct idle_step){ACTION_WAKE, now};
    }
    return (struct idle_step){deadline->pause ? ACTION_SUSPEND : ACTION_DELETE, now};
}

struct idle_step idle_next(const struct sandbox_record *record, uint64_t now)
{
    const struct deadline *deadline = &record->spec.deadline;
    enum depth depth = depth_of_state(record->state);
    struct idle_step step = {0};
    if (depth == DEPTH_AWAKE || record->expires_at == 0) {
        return step;
    }
    if (record->displaced) {
        return step_of_displaced(record, now);
    }
    if (lifecycle_is_stored(record->state) && !deadline->pause && !deadline->spare_paused) {
        return (struct idle_step){ACTION_DELETE, record->expires_at};
    }
    const struct idle_stage_list *stages = &record->spec.idle.stages;
    for (size_t i = 0; i < stages->count; i++) {
        uint64_t due_at = record->expires_at + stages->items[i].delay_ms;
        if (depth_after(stages->items[i].action) > depth && (step.action == 0 || due_at <= now)) {
            step = (struct idle_step){stages->items[i].action, due_at};
        }
    }
    return step;
}

uint64_t idle_timeout_on_restore(const struct sandbox_record *record,
                                 const struct operation_record *operation, uint64_t now)
{
    const struct deadline *deadline = &record->spec.deadline;
    const struct deadline_change *change = &operation->deadline;
    bool kept_counting = record->displaced || operation->began_in == STATE_RUNNING;
    uint64_t left_ms = 0;
    if (deadline->fixed && kept_counting) {
        left_ms = record->expires_at > now ? record->expires_at - now : 1;
    }
    if (change->timeout_ms > left_ms) {
        return change->timeout_ms;
    }
    return left_ms != 0 ? left_ms : deadline->timeout_ms;
}

bool idle_check_change(const struct sandbox_record *record,
                       const struct operation_record *operation, struct error *err)
{
    return operation->action != ACTION_UPDATE || operation->deadline.timeout_ms == 0 ||
           record->spec.idle.stages.count <= 1 ||
           error_set(err, ERR_PRECONDITION,
                     "the sandbox's auto_lifecycle has several stages: replace it as a whole");
}

bool idle_apply(struct sandbox_record *record, const struct operation_record *operation,
                uint64_t now)
{
    const struct deadline_change *change = &operation->deadline;
    bool sets_rule = change->rule.timeout_ms != 0;
    bool sets_timeout = change->timeout_ms != 0 && !change->only_extend;
    bool sets_metadata = !text_is_empty(operation->options.metadata_json);
    bool settles = record->displaced && operation->action == ACTION_SUSPEND;
    if (sets_rule) {
        record->spec.deadline = change->rule;
        record->spec.idle = operation->options.idle;
    } else if (sets_timeout) {
        record->spec.deadline.timeout_ms = change->timeout_ms;
    }
    if ((sets_rule || sets_timeout) && lifecycle_is_stored(record->state)) {
        record->expires_at = now + record->spec.deadline.timeout_ms;
    }
    if (sets_metadata) {
        record->spec.metadata_json = operation->options.metadata_json;
    }
    if (settles) {
        record->displaced = false;
    }
    return sets_rule || sets_timeout || sets_metadata || settles;
}
