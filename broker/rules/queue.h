/* Whose job goes next. Pure, and it knows only counts, so its cost does not grow with the queue.
 *
 * Jobs that rank alike and need the same of a host share a lane, and leave it in order. The tenant
 * with the fewest running jobs goes first, and of its lanes the one of the highest priority, with
 * retries before first attempts. Equals take turns. A blocked lane holds no other back, until it is
 * overdue: then what it lacks is kept from the lanes that rank below it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/core/list.h"
#include "schemas/messages.h"

enum {
    /* How many jobs may start while a lane waits, before it is overdue. */
    QUEUE_OVERTAKES_MAX = 32,
};

/* The caller owns these structs, links the tenants, and keeps `depth` and `running` up to date. */
struct queue_lane {
    TAILQ_ENTRY(queue_lane) link;
    struct queue_tenant *tenant;
    int64_t priority;
    bool is_retry;
    uint64_t depth;
    uint64_t served_turn;
    uint64_t blocked_until; /* a round */
};

struct queue_tenant {
    TAILQ_ENTRY(queue_tenant) link;
    TAILQ_HEAD(queue_lanes, queue_lane) lanes; /* by rank */
    uint64_t running;
    uint64_t served_turn;
    uint64_t blocked_until; /* a round, like the next */
    uint64_t keeps_host_until;
    /* While this one is blocked, so are all that rank above it. NULL if none is known. */
    struct queue_lane *passed;
};

struct queue {
    TAILQ_HEAD(, queue_tenant) tenants;
    uint64_t turn;
    uint64_t round;
};

/* The lane has its tenant, its priority and `is_retry`, and these do not change. */
void queue_add_lane(struct queue_lane *lane);
void queue_remove_lane(struct queue_lane *lane);

/* NULL if every lane is empty or blocked. A round looks at each blocked lane about once. */
struct queue_lane *queue_next(struct queue *queue);

/* The lane's first job has had its turn. */
void queue_note_served(struct queue *queue, struct queue_lane *lane);

/* No host has room for this lane's jobs, until queue_unblock. */
void queue_block(const struct queue *queue, struct queue_lane *lane);
void queue_unblock(struct queue *queue);

/* Whether room should be kept for the lane's first job. A tenant keeps one host in a round. */
bool queue_is_overdue(const struct queue *queue, const struct queue_lane *lane);
void queue_note_host_kept(const struct queue *queue, struct queue_tenant *tenant);

/* Keeps what is left of its quota, until queue_unblock. */
void queue_block_tenant(const struct queue *queue, struct queue_tenant *tenant);

uint64_t queue_tenant_depth(const struct queue_tenant *tenant);

enum attempt_end {
    ATTEMPT_SETTLED, /* it succeeded, or would fail in the same way again */
    ATTEMPT_EXITED_BADLY,
    ATTEMPT_LOST, /* through no fault of the job's */
};

/* Whether a job that has had `attempts` gets another. */
bool queue_retries(const struct job_spec *spec, uint64_t attempts, enum attempt_end end);

/* How long to wait after that many failures: `first_ms`, doubled each time, up to `max_ms`. */
uint64_t queue_backoff_ms(uint64_t failures, uint64_t first_ms, uint64_t max_ms);
