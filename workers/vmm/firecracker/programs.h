/* The installed Firecracker and its jailer. */
#pragma once

#include "common/host/vmm_programs.h"

/* Filled once, by the driver's setup. */
extern struct firecracker_programs firecracker_programs;

/* Appends what a snapshot of theirs can be loaded by. Blocks. */
bool programs_describe(struct buffer *fingerprint, struct error *err);
