/* What cannot be read from /proc or /sys, and has to be tried. No trial leaves a trace. */
#pragma once

#include "common/host/program.h"

/* An error with a code of 0 is a trial that succeeded. */
struct trials {
    bool is_root;
    struct error kvm; /* not tried unless the CPU can virtualise */
    struct error installation;
    struct error redis;
    struct error qemu;
    struct version qemu_version;
    struct error firecracker;
    struct version firecracker_version;
    struct error jail; /* not tried without root */
    bool has_landlock;
    struct error cgroup_writes;
    struct error network;
    struct error state; /* whether it can be written to; if not, the next four are not tried */
    struct error reflink;
    bool allows_programs_and_devices;
    bool is_in_memory;
    uint64_t free_disk_mib;
    uint64_t open_files_max;
};

struct places {
    const char *state; /* neither this nor the cache has to exist yet */
    const char *cache;
    const char *firecracker; /* or empty */
};

void trials_run(const struct places *places, struct trials *trials);
