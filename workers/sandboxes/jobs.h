/* What can be done to a sandbox. Each is a job_fn, and may be repeated. */
#pragma once

#include "sandbox.h"

/* Takes a start_order. */
void job_start(struct sandbox *sandbox, const void *order);

/* These take a sandbox_order. */
void job_pause(struct sandbox *sandbox, const void *order);
void job_resume(struct sandbox *sandbox, const void *order);
void job_update(struct sandbox *sandbox, const void *order);

/* Puts an adopted VM into the state that its claim records. Takes no order. */
void job_settle(struct sandbox *sandbox, const void *order);

/* The end of any start: gives the guest its clock, seed and identity, and commits. */
void job_bind(struct sandbox *sandbox, const struct start_order *order);
