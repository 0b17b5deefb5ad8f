#include "lifecycle.h"

#include "common/core/memory.h"

#define ORDER(call, during, after, on_failure)                                               \
    {                                                                                        \
        VERDICT_ORDER, CALL_##call, STATE_##during, STATE_##after, STATE_##on_failure, false \
    }
#define UNDOABLE(call, while_ordered, once_done)                                         \
    {                                                                                    \
        .verdict = VERDICT_ORDER, .order = CALL_##call, .during = STATE_##while_ordered, \
        .after = STATE_##once_done                                                       \
    }
/* Only a running guest can write out what it has cached for its disk. */
#define RESTORE_FIRST                                                                      \
    {                                                                                      \
        VERDICT_ORDER, CALL_RESTORE, STATE_RESTORING, STATE_RUNNING, STATE_SUSPENDED, true \
    }
#define RECORD(state)                                     \
    {                                                     \
        .verdict = VERDICT_RECORD, .after = STATE_##state \
    }
#define ALREADY(state)                                     \
    {                                                      \
        .verdict = VERDICT_ALREADY, .after = STATE_##state \
    }

/* Whatever is not here is refused. */
static const struct {
    enum sandbox_state state;
    enum sandbox_action action;
    struct transition transition;
} table[] = {
    {STATE_CREATING, ACTION_CREATE, ORDER(START, CREATING, RUNNING, DELETED)},

    {STATE_RUNNING, ACTION_PAUSE, ORDER(PAUSE, PAUSING, PAUSED, RUNNING)},
    {STATE_PAUSING, ACTION_PAUSE, ORDER(PAUSE, PAUSING, PAUSED, RUNNING)},
    {STATE_PAUSED, ACTION_PAUSE, ALREADY(PAUSED)},

    {STATE_PAUSED, ACTION_WAKE, ORDER(RESUME, RESUMING, RUNNING, PAUSED)},
    {STATE_RESUMING, ACTION_WAKE, ORDER(RESUME, RESUMING, RUNNING, PAUSED)},
    {STATE_RUNNING, ACTION_WAKE, ALREADY(RUNNING)},
    {STATE_SUSPENDED, ACTION_WAKE, UNDOABLE(RESTORE, RESTORING, RUNNING)},
    {STATE_RESTORING, ACTION_WAKE, UNDOABLE(RESTORE, RESTORING, RUNNING)},

    {STATE_RUNNING, ACTION_SUSPEND, UNDOABLE(SNAPSHOT, SUSPENDING, SUSPENDED)},
    {STATE_PAUSED, ACTION_SUSPEND, UNDOABLE(SNAPSHOT, SUSPENDING, SUSPENDED)},
    {STATE_SUSPENDING, ACTION_SUSPEND, UNDOABLE(SNAPSHOT, SUSPENDING, SUSPENDED)},
    {STATE_SUSPENDED, ACTION_SUSPEND, ALREADY(SUSPENDED)},

    {STATE_RUNNING, ACTION_STOP, UNDOABLE(SNAPSHOT, STOPPING, STOPPED)},
    {STATE_PAUSED, ACTION_STOP, UNDOABLE(SNAPSHOT, STOPPING, STOPPED)},
    {STATE_STOPPING, ACTION_STOP, UNDOABLE(SNAPSHOT, STOPPING, STOPPED)},
    {STATE_SUSPENDED, ACTION_STOP, RESTORE_FIRST},
    {STATE_RESTORING, ACTION_STOP, RESTORE_FIRST},
    {STATE_STOPPED, ACTION_STOP, ALREADY(STOPPED)},

    {STATE_STOPPED, ACTION_START, UNDOABLE(RESTORE, STARTING, RUNNING)},
    {STATE_STARTING, ACTION_START, UNDOABLE(RESTORE, STARTING, RUNNING)},
    {STATE_RUNNING, ACTION_START, ALREADY(RUNNING)},

    {STATE_RUNNING, ACTION_SNAPSHOT, UNDOABLE(SNAPSHOT, RUNNING, RUNNING)},
    {STATE_PAUSED, ACTION_SNAPSHOT, UNDOABLE(SNAPSHOT, PAUSED, PAUSED)},
    {STATE_SUSPENDED, ACTION_SNAPSHOT, RECORD(SUSPENDED)},
    {STATE_STOPPED, ACTION_SNAPSHOT, RECORD(STOPPED)},

    {STATE_RUNNING, ACTION_ROLLBACK, UNDOABLE(RESTORE, RESTORING, RUNNING)},
    {STATE_PAUSED, ACTION_ROLLBACK, UNDOABLE(RESTORE, RESTORING, RUNNING)},
    {STATE_SUSPENDED, ACTION_ROLLBACK, UNDOABLE(RESTORE, RESTORING, RUNNING)},
    {STATE_STOPPED, ACTION_ROLLBACK, UNDOABLE(RESTORE, RESTORING, RUNNING)},
    {STATE_RESTORING, ACTION_ROLLBACK, UNDOABLE(RESTORE, RESTORING, RUNNING)},

    {STATE_SUSPENDED, ACTION_UPDATE, RECORD(SUSPENDED)},
    {STATE_STOPPED, ACTION_UPDATE, RECORD(STOPPED)},
    {STATE_RUNNING, ACTION_UPDATE, ORDER(UPDATE, RUNNING, RUNNING, RUNNING)},
    {STATE_PAUSED, ACTION_UPDATE, ORDER(UPDATE, PAUSED, PAUSED, PAUSED)},

    {STATE_RUNNING, ACTION_DELETE, ORDER(DESTROY, DELETING, DELETED, FAILED)},
    {STATE_PAUSED, ACTION_DELETE, ORDER(DESTROY, DELETING, DELETED, FAILED)},
    {STATE_DELETING, ACTION_DELETE, ORDER(DESTROY, DELETING, DELETED, FAILED)},
    {STATE_SUSPENDED, ACTION_DELETE, RECORD(DELETED)},
    {STATE_STOPPED, ACTION_DELETE, RECORD(DELETED)},
    {STATE_FAILED, ACTION_DELETE, RECORD(DELETED)},
    {STATE_DELETED, ACTION_DELETE, ALREADY(DELETED)},
};

/* Actions that take the same steps share their rows. */
static enum sandbox_action listed_as(enum sandbox_action action)
{
    switch (action) {
    case ACTION_RESUME:
    case ACTION_RESTORE:
        return ACTION_WAKE;
    case ACTION_KILL:
        return ACTION_STOP;
    case ACTION_CHECKPOINT:
    case ACTION_FORK:
        return ACTION_SNAPSHOT;
    default:
        return action;
    }
}

struct transition lifecycle_step(enum sandbox_state state, enum sandbox_action action,
                                 bool changes_deadline)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (table[i].state != state || table[i].action != listed_as(action)) {
            continue;
        }
        /* The worker holds the deadline, so it must hear even of a wake that has nothing to wake.
         * Resuming also covers a sandbox that paused itself a moment ago. */
        if (table[i].transition.verdict == VERDICT_ALREADY && state == STATE_RUNNING &&
            changes_deadline) {
            return (struct transition)ORDER(RESUME, RUNNING, RUNNING, RUNNING);
        }
        return table[i].transition;
    }
    return (struct transition){.verdict = VERDICT_REFUSE};
}

bool lifecycle_has_ended(enum sandbox_state state)
{
    return state == STATE_FAILED || state == STATE_DELETED;
}

bool lifecycle_is_stored(enum sandbox_state state)
{
    return state == STATE_SUSPENDED || state == STATE_STOPPED;
}

bool lifecycle_occupies_host(enum sandbox_state state)
{
    return !lifecycle_has_ended(state) && !lifecycle_is_stored(state);
}

bool lifecycle_is_lasting(enum sandbox_state state)
{
    return state == STATE_RUNNING || state == STATE_PAUSED || !lifecycle_occupies_host(state);
}

bool lifecycle_accepts(const struct sandbox_record *record, const struct sandbox_status *status)
{
    if (!lifecycle_occupies_host(record->state)) {
        return false;
    }
    if (lifecycle_has_ended(status->state)) {
        return true;
    }
    return (status->state == STATE_RUNNING || status->state == STATE_PAUSED) &&
           status->revision > record->revision;
}

struct sandbox_status lifecycle_missing(const struct sandbox_record *record, uint64_t now)
{
    const struct deadline *deadline = &record->spec.deadline;
    bool spared = deadline->pause || (deadline->spare_paused && record->state == STATE_PAUSED);
    if (!spared && record->expires_at != 0 && record->expires_at <= now) {
        return (struct sandbox_status){.state = STATE_DELETED, .end_reason = END_DEADLINE};
    }
    return (struct sandbox_status){
        .state = STATE_FAILED,
        .end_reason = END_HOST_LOST,
        .end_message = "its VM ended while the worker was away",
    };
}
