/* Tells a job's webhook of its end: signed, at least once, and again after a failure. */
#pragma once

#include "schemas/messages.h"

bool webhooks_setup(struct error *err);
void webhooks_start(void);

/* For a record that is about to be saved as finished. */
void webhooks_schedule(struct job_record *record);
