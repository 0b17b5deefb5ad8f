/* The parts of `warren job`. */
#pragma once

#include <jansson.h>

#include "command.h"

extern const struct command_definition job_submit_command;
extern const struct command_definition job_wait_command;
extern const struct command_definition job_logs_command;
extern const struct command_definition job_artifacts_command;

/* "/v1/jobs/ID" and the suffix, for free(). */
char *job_path(const char *id, const char *suffix);

bool job_id_is_batch(const char *id);

/* Waits for an array of job and batch ids. The exit status is 0 if every job succeeded, else 1. */
int job_wait_for(const json_t *ids);
