/* Keeps track of what the host has: memory and CPUs, free disk, and templates. */
#pragma once

#include "schemas/messages.h"

/* Fills `capacity` before it returns, and then looks again every so often. */
bool survey_start(struct error *err);

/* Valid until the loop next runs. */
struct template_info_list survey_templates(void);

/* Why the host can take no work, or NULL. Likewise valid. */
const char *survey_problem(void);
