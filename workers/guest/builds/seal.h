#pragma once

#include "schemas/messages.h"

/* Makes the file of the task's `output` from its folder, which stays. `size` is 0, and there is no
 * file, if the folder is empty. */
bool seal_layer(const struct build_task *task, uint64_t *size, struct error *err);
