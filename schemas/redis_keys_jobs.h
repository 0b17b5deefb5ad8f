/* The keys of jobs, in Redis and in the blob store. Include redis_keys.h instead. */
#pragma once

/* Job id -> job_record. */
#define KEY_JOB "warren:job:%s"
/* Job id -> egress_log_page of its last attempt, if that has entries. It expires with the job. */
#define KEY_JOB_EGRESS_LOG "warren:job-egress-log:%s"
/* Tenant -> sorted set of job ids. All scores are 0, and ids sort by age. */
#define KEY_TENANT_JOBS "warren:jobs:%s"
/* Tenant, batch id -> sorted set of job ids, each scored with its enum job_state. */
#define KEY_JOB_BATCH "warren:job-batch:%s:%s"
/* A lane's name -> its job_lane, and the stream of its queued jobs' ids. */
#define KEY_JOB_LANE "warren:job-lane:%s"
#define KEY_JOB_QUEUE "warren:job-queue:%s"
/* Sets, from which a new broker loads its state. */
#define KEY_ALL_JOB_LANES "warren:all-job-lanes"
#define KEY_RUNNING_JOBS "warren:running-jobs"
/* Sorted sets of job ids, each scored with the time at which something is due. A gateway adds to
 * the last before it stores a job's files, so that they go even if the job is never accepted. */
#define KEY_JOB_RETRIES "warren:job-retries"
#define KEY_JOB_WEBHOOKS "warren:job-webhooks"
#define KEY_JOB_EXPIRIES "warren:job-expiries"
/* Tenant -> the secret that signs its webhooks. Gateways write it. */
#define KEY_WEBHOOK_SECRET "warren:webhook-secret:%s"

/* Job id -> its objects: a job_input, and an archive for each attempt's sandbox. */
#define BLOBS_OF_JOB "jobs/%s/"
#define BLOB_JOB_INPUT BLOBS_OF_JOB "input"
#define BLOB_JOB_ARCHIVE BLOBS_OF_JOB "%s"

/* A job's command, in its guest. */
#define JOB_PROCESS_ID "proc_00000000-0000-7000-8000-000000000000"
