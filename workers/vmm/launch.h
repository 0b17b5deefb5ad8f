/* Starting a VMM through warren-launcher, which confines it. */
#pragma once

#include "common/core/buffer.h"
#include "confine/confine.h"
#include "launcher/slots.h"

/* Finds the launcher, and warns of protection that this host lacks. */
bool launch_setup(struct error *err);

/* For a VMM that has no jailer of its own: has the launcher make jails, if this host lets it. */
bool launch_setup_jail(struct error *err);

struct launch {
    const char *folder;
    const char *driver;
    const struct confinement *confinement;
    struct bytes arguments; /* the program's path first, and a NUL after each */
    int slots[SLOT_COUNT];  /* borrowed descriptors, or -1; stdin, gate and preload are added */
};

/* Records the process in its folder, and moves it into its cgroup, before it runs. Returns a pidfd,
 * or -1. Blocks. */
int launch_process(const struct launch *launch, struct error *err);
