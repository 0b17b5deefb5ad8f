#include "expiry.h"

#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "deadline.h"
#include "errands.h"

enum {
    /* Use moves a deadline in memory at once, but is stored and reported only this often. */
    REPORT_INTERVAL_MS = 5000,
    REPORTS_PER_TIMEOUT_MIN = 3,
    /* Timers run on the steady clock, and the wall clock may jump. */
    CHECK_INTERVAL_MS = 60000,
};

/* An open stream is use for as long as it is open. */
static bool count_open_streams(struct sandbox *sandbox, uint64_t now)
{
    return sandbox->splices.uses > 0 && deadline_use(&sandbox->claim, now);
}

void expiry_schedule(struct sandbox *sandbox)
{
    const struct claim_record *claim = &sandbox->claim;
    uint64_t now = clock_unix_ms();
    uint64_t delay = CHECK_INTERVAL_MS;
    if (count_open_streams(sandbox, now) || sandbox->deadline_moved) {
        sandbox->deadline_moved = true;
        delay = MIN(claim->deadline.timeout_ms / REPORTS_PER_TIMEOUT_MIN + 1, REPORT_INTERVAL_MS);
    }
    if (deadline_outlook(claim) != VERDICT_NONE) {
        delay = MIN(delay, claim->expires_at - MIN(claim->expires_at, now));
    }
    timer_start(sandbox->timer, delay);
}

/* Judged in its turn, since an errand ahead of it may have moved the deadline. */
static void judge(struct sandbox *sandbox, const void *order)
{
    static const struct sandbox_order no_change;
    uint64_t now = clock_unix_ms();
    count_open_streams(sandbox, now);
    switch (deadline_verdict(&sandbox->claim, now)) {
    case VERDICT_DELETE:
        log_info("sandbox %s has reached its deadline", sandbox->claim.sandbox_id);
        sandbox_delete(sandbox, END_DEADLINE, NULL);
        break;
    case VERDICT_PAUSE:
        errand_pause(sandbox, &no_change);
        break;
    case VERDICT_NONE:
        sandbox_commit(sandbox);
        break;
    }
}

void expiry_check(struct sandbox *sandbox)
{
    if (sandbox->deadline_moved || sandbox->unrecorded ||
        deadline_verdict(&sandbox->claim, clock_unix_ms()) != VERDICT_NONE) {
        sandbox_submit(sandbox, judge, NULL, NULL);
    } else {
        expiry_schedule(sandbox);
    }
}

void expiry_note_use(void *context)
{
    struct sandbox *sandbox = context;
    if (sandbox->end == NULL && deadline_use(&sandbox->claim, clock_unix_ms()) &&
        !sandbox->deadline_moved) {
        sandbox->deadline_moved = true;
        expiry_schedule(sandbox);
    }
}
