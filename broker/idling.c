#include "idling.h"

#include <sys/param.h>

#include "common/core/clock.h"
#include "driver.h"
#include "operations.h"
#include "rules/idle.h"
#include "snapshots/catalog.h"

enum {
    ROOM_POLL_MS = 250,
};

static bool has_somewhere_to_wake(const struct sandbox_record *record)
{
    const struct snapshot *snapshot = snapshot_find(record->snapshot_id);
    struct error err;
    return snapshot != NULL && nodes_choose_for(&record->spec, snapshot->record, &err) != NULL;
}

bool idling_queue_due(struct sandbox *sandbox)
{
    uint64_t now = clock_unix_ms();
    struct idle_step step = idle_next(sandbox->record, now);
    if (step.action == 0) {
        return false;
    }
    uint64_t due_at = MAX(step.due_at, sandbox->undisturbed_until);
    if (step.action == ACTION_WAKE && !has_somewhere_to_wake(sandbox->record)) {
        due_at = MAX(due_at, now + ROOM_POLL_MS);
    }
    if (due_at > now) {
        driver_advance_in(sandbox, due_at - now);
        return false;
    }
    operation_queue(sandbox, &(struct operation_record){.action = step.action});
    return true;
}
