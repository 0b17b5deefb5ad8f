/* The jobs that are in memory: those that run, are about to, pause before a retry, or have a change
 * on its way to Redis.
 *
 * Redis answers in order, so a read either sees a change or returns while the job is still held for
 * it. A job found here is therefore always the latest. */
#pragma once

#include "schemas/messages.h"

struct job {
    struct job_record *record;
    size_t holds;
    struct attempt *attempt; /* while it runs */
};

/* By id. */
const struct map *jobs_in_memory(void);

/* Holds the job with that record's id. The record counts only if the job was not in memory. */
struct job *job_hold(const struct job_record *stored);
void job_release(struct job *job);

/* `job` is borrowed, and NULL if there is none. */
typedef void (*job_fn)(void *context, struct job *job);
void job_find(const char *id, job_fn done, void *context);

/* Replaces the record, and writes it. `record` may borrow from the old one. */
void job_save(struct job *job, const struct job_record *record);

bool job_is_finished(const struct job_record *record);

/* Removes a job from Redis. */
void job_erase(const struct job_record *record);
