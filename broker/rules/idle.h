/* What becomes of a sandbox that nobody uses. Pure.
 *
 * Only its worker sees a sandbox being used, so the worker keeps the deadline, and pauses the
 * sandbox there. The policy's stages are the broker's, and count from that deadline. */
#pragma once

#include "schemas/messages.h"

struct idle_step {
    enum sandbox_action action; /* 0: nothing is to come, as things stand */
    uint64_t due_at;
};

/* The hardest step that is due, or else the next one. */
struct idle_step idle_next(const struct sandbox_record *record, uint64_t now);

/* The timeout with which a restore begins. */
uint64_t idle_timeout_on_restore(const struct sandbox_record *record,
                                 const struct operation_record *operation, uint64_t now);

/* Refuses a bare timeout for a policy of several stages, as it is unclear which one is meant. */
bool idle_check_change(const struct sandbox_record *record,
                       const struct operation_record *operation, struct error *err);

/* Takes a successful operation's deadline, policy and metadata, and borrows from it. Returns
 * whether the record changed. */
bool idle_apply(struct sandbox_record *record, const struct operation_record *operation,
                uint64_t now);
