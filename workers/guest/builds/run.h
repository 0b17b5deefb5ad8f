#pragma once

#include "schemas/messages.h"

/* Does a RUN task, and leaves what it changed in the folder of its `output`. */
bool run_step(const struct build_task *task, struct error *err);
