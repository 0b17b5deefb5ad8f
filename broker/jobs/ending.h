/* What follows an attempt: another one after a pause, or the job's end, and in time its removal. */
#pragma once

#include "common/core/loop.h"
#include "job.h"

/* Reads the jobs that pause before a retry. */
void endings_load(task_fn done);
void endings_start(void);

/* An attempt has its outcome, or `err` says how its host failed it. */
void job_conclude(struct job *job, const struct job_progress *outcome, const struct error *err);

/* For a queued job that cannot run. */
void job_fail(struct job *job, const struct error *err);

/* For one that is queued or running. */
void job_cancel(struct job *job);
