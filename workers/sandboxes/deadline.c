#include "deadline.h"

#include <sys/param.h>

enum {
    ADOPTION_GRACE_MS = 10000,
};

static uint64_t after(uint64_t now, uint64_t timeout_ms)
{
    return now + MIN(timeout_ms, UINT64_MAX - now);
}

static bool follows_use(const struct claim_record *claim)
{
    return claim->deadline.timeout_ms > 0 && !claim->deadline.fixed && !claim->paused;
}

enum verdict deadline_outlook(const struct claim_record *claim)
{
    const struct deadline *rule = &claim->deadline;
    if (claim->expires_at == 0 || (claim->paused && (rule->pause || rule->spare_paused))) {
        return VERDICT_NONE;
    }
    return rule->pause ? VERDICT_PAUSE : VERDICT_DELETE;
}

enum verdict deadline_verdict(const struct claim_record *claim, uint64_t now)
{
    return now >= claim->expires_at ? deadline_outlook(claim) : VERDICT_NONE;
}

void deadline_restart(struct claim_record *claim, uint64_t now)
{
    uint64_t timeout_ms = claim->deadline.timeout_ms;
    claim->expires_at = timeout_ms == 0 ? 0 : after(now, timeout_ms);
}

bool deadline_use(struct claim_record *claim, uint64_t now)
{
    if (follows_use(claim)) {
        deadline_restart(claim, now);
    }
    return follows_use(claim);
}

void deadline_change(struct claim_record *claim, const struct deadline_change *change, uint64_t now)
{
    if (change->rule.timeout_ms != 0) {
        claim->deadline = change->rule;
        deadline_restart(claim, now);
        return;
    }
    bool is_closer = claim->expires_at == 0 || after(now, change->timeout_ms) < claim->expires_at;
    if (change->timeout_ms == 0 || (change->only_extend && !claim->paused && is_closer)) {
        return;
    }
    claim->deadline.timeout_ms = change->timeout_ms;
    deadline_restart(claim, now);
}

void deadline_resume(struct claim_record *claim, const struct deadline_change *change, uint64_t now)
{
    /* A count that stood still during the pause begins again. */
    if (claim->paused && deadline_outlook(claim) == VERDICT_NONE) {
        deadline_restart(claim, now);
    }
    deadline_change(claim, change, now);
    claim->paused = false;
    deadline_use(claim, now);
}

void deadline_adopt(struct claim_record *claim, uint64_t now)
{
    if (follows_use(claim)) {
        uint64_t grace_end = now + MIN(claim->deadline.timeout_ms, ADOPTION_GRACE_MS);
        claim->expires_at = MAX(claim->expires_at, grace_end);
    }
}
