/* What can be done to a sandbox. Each is a errand_fn, and may be repeated. */
#pragma once

#include "sandbox.h"

/* Takes a start_order. */
void errand_start(struct sandbox *sandbox, const void *order);

/* These take a sandbox_order. */
void errand_pause(struct sandbox *sandbox, const void *order);
void errand_resume(struct sandbox *sandbox, const void *order);
void errand_update(struct sandbox *sandbox, const void *order);

/* Puts an adopted VM into the state that its claim records. Takes no order. */
void errand_settle(struct sandbox *sandbox, const void *order);

/* The end of any start: gives the guest its clock, seed and identity, and commits. */
void errand_bind(struct sandbox *sandbox, const struct start_order *order);
