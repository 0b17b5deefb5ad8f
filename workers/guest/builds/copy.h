#pragma once

#include "schemas/messages.h"

/* Does a COPY task, into the root that is mounted at STACK_ROOT. */
bool copy_files(const struct build_task *task, struct error *err);
