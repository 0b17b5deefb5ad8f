/* The native API's jobs. The broker changes them, and gateways read them from Redis and from the
 * blob store. Another tenant's job does not exist. */
#pragma once

#include "cluster/records.h"
#include "web/router.h"

#define JOB_ID_PREFIX "job_"
#define BATCH_ID_PREFIX "batch_"
#define JOB_PATH "/v1/jobs/{job_id}"

enum {
    /* A batch's jobs have its UUID, with their index in place of these last hex digits. */
    BATCH_INDEX_DIGITS = 4,
};

extern const struct route job_submit_routes[];
extern const struct route job_read_routes[];
extern const struct route job_list_routes[];
extern const struct route job_event_routes[];
extern const struct route job_artifact_routes[];

/* Reads the path's job, or fails the request. The record lasts as long as the request. */
typedef void (*job_step_fn)(struct request *request, const struct job_record *job);
void with_job(struct request *request, job_step_fn next);

bool job_is_finished(const struct job_record *job);

/* Whether it has an exit status, and so an archive. */
bool job_has_result(const struct job_record *job);

/* For free(). The job has a result. */
struct blob_grant *job_archive_grant(const struct job_record *job, struct error *err);

/* A new reference. Its result lacks the output. */
json_t *view_job(const struct job_record *job);

/* Answers with the job and its output, after the wait that the request prefers. */
void job_reply(struct request *request, const char *id, int status);
