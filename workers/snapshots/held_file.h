/* Where the cache is on another file system, a VM's folder has only symbolic links into it, and
 * the cache may drop those files while the VM runs. Its VMM still holds them open. */
#pragma once

#include "common/core/error.h"

/* If the link `name` in the VM's folder dangles, points it at the VMM's descriptor. It blocks. */
bool held_file_recover(const char *vm_folder, const char *name, struct error *err);
