/* Firecracker maps one file as its guest's memory, where a snapshot has two. */
#pragma once

#include "vmm/vmm.h"

/* The path, for free(), of a file that holds the spec's overlay laid over its memory. The first
 * restore of a snapshot makes it, and the others share it and its pages. Blocks. */
char *merged_memory(const struct vmm_spec *spec, struct error *err);
