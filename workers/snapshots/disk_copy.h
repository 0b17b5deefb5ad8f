#pragma once

#include "common/core/error.h"

/* Makes `copy` equal to `disk`, which has the same size: by a reflink where possible, else by
 * writing the blocks that differ. Blocks. */
bool disk_copy_update(int disk, int copy, struct error *err);
