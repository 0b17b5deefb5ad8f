/* The VMMs that are installed, as a worker and `warren doctor` both look for them. These block. */
#pragma once

#include "program.h"

/* Its path, which is not to be freed, or NULL. */
const char *qemu_find(struct version *version, struct error *err);

/* The paths have no symbolic link in them. They are the caller's to free(), also after a failure.
 */
struct firecracker_programs {
    char *firecracker;
    char *jailer;
    struct version version;
};

/* Looks in `folder`, or if that is empty in the usual places, and checks both programs' versions.
 * Fails with ERR_NO_PROGRAM if no folder is named and none is installed. */
bool firecracker_find(const char *folder, struct firecracker_programs *found, struct error *err);
