/* Starting Firecracker under its jailer, in a jail inside the VMM's folder.
 *
 * The jail belongs to the VMM, which could put anything under any name there. So once it runs, the
 * worker reaches each file and socket by another link to it, in the folder. */
#pragma once

#include "vmm/driver.h"

/* Fails if no jail can work in the state directory. Blocks. */
bool jail_check_host(struct error *err);

/* As a driver's launch. */
int jail_launch(struct vmm *vmm, int output, struct error *err);

/* Links a socket that Firecracker has made into the folder: ERR_NO_PATH if it is not there yet. */
bool jail_take_socket(const struct vmm *vmm, const char *name, struct error *err);

/* Takes what a boot has written away from its user, whose number a later VM will have. */
bool jail_take_saved_files(const struct vmm *vmm, struct error *err);
