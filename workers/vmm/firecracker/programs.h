/* The installed Firecracker and its jailer. */
#pragma once

#include "common/host/program.h"

/* Filled once. The paths have no symbolic link in them. */
extern struct firecracker_programs {
    char *firecracker;
    char *jailer;
    struct version version;
} firecracker_programs;

/* Finds both, and checks their versions. Blocks. */
bool programs_find(struct error *err);

/* Appends what a snapshot of theirs can be loaded by. Blocks. */
bool programs_describe(struct buffer *fingerprint, struct error *err);
