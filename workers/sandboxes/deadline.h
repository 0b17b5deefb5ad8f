/* When a sandbox's time is up, and what happens then. No I/O; `now` is in Unix milliseconds. */
#pragma once

#include "schemas/messages.h"

enum verdict {
    VERDICT_NONE,
    VERDICT_PAUSE,
    VERDICT_DELETE,
};

/* What will happen at claim->expires_at, as things stand. */
enum verdict deadline_outlook(const struct claim_record *claim);

/* What is due now. */
enum verdict deadline_verdict(const struct claim_record *claim, uint64_t now);

void deadline_restart(struct claim_record *claim, uint64_t now);

/* The sandbox is being used. Returns whether that matters to its deadline. */
bool deadline_use(struct claim_record *claim, uint64_t now);

void deadline_change(struct claim_record *claim, const struct deadline_change *change,
                     uint64_t now);

/* Marks a sandbox as running, and sets the deadline that it runs under. */
void deadline_resume(struct claim_record *claim, const struct deadline_change *change,
                     uint64_t now);

/* Nobody could use the sandbox while its worker was away, so its clients get time to return. */
void deadline_adopt(struct claim_record *claim, uint64_t now);
