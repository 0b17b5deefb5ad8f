/* The queue in Redis: a stream of job ids for each lane of rules/queue.h. Memory holds only each
 * lane's depth and its first few jobs. */
#pragma once

#include "common/core/loop.h"
#include "common/host/digest.h"
#include "job.h"
#include "rules/queue.h"

enum {
    LANE_WINDOW = 16,
    LANE_CHECK_MS = 5000,
};

struct lane {
    struct queue_lane order; /* first, so that queue_next gives a lane */
    struct digest name;
    struct job_lane *record;
    struct job *window[LANE_WINDOW]; /* the first job is last */
    size_t window_count;
    bool is_reading;
    bool has_grown;    /* since the read began */
    uint64_t check_at; /* when to ask again whether any host could ever run these jobs */
};

extern struct queue job_queue;

void lanes_load(task_fn done);

/* Made on first use, and kept. */
struct queue_tenant *lanes_tenant(const char *name);
const char *lanes_tenant_name(const struct queue_tenant *tenant);

/* The lane that a job would join. It borrows from the spec. */
struct job_lane lane_for(const char *tenant, const struct job_spec *spec, bool is_retry);
struct digest lane_name(const struct job_lane *record);
struct lane *lane_find(const char *name);

/* Saves the job as `record`, queued at the end of its lane. */
void lanes_add(struct job *job, const struct job_record *record);

/* Takes a job out of its lane, if it is in one. Save `record` afterwards. The lane may go. */
void lanes_remove(struct job_record *record);

/* The first job, borrowed. If it must be read first: NULL, and `on_read` runs later. */
struct job *lane_first(struct lane *lane, task_fn on_read);
