/* Everything that Firecracker is ever asked. Each function queues requests, which name files as
 * the jail has them. */
#pragma once

#include "api.h"
#include "vmm/vmm.h"

/* Builds the machine, and starts it. */
void request_boot(struct api *api, const struct vmm_spec *spec);

/* Loads the memory and the state, and runs them. */
void request_load(struct api *api);

/* This host's limits, in place of those that a saved state came with. */
void request_rate_limits(struct api *api, const struct vmm_spec *spec);

void request_state(struct api *api);
void request_pause(struct api *api);
void request_resume(struct api *api);

/* Writes the devices to `state`, and lays the pages written since the last one over `memory`. */
void request_snapshot(struct api *api, const char *state, const char *memory);

/* Tells the guest of the size that its disk now has. */
void request_disk_rescan(struct api *api);
