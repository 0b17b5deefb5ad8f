/* The kernel's own file systems, and the device nodes that udev would otherwise make. */
#pragma once

#include "common/core/error.h"

/* The kernel's modules and BusyBox, on a disk of their own so that any root can have them. */
#define SYSTEM_FOLDER "/run/warren/system"

struct mount_point {
    const char *source;
    const char *target;
    const char *type;
    unsigned long flags;
    const char *options;
};

/* Makes the target folder if it is missing. */
bool mounts_add(const struct mount_point *point, struct error *err);

/* /dev, /proc and /sys, for the initramfs. */
bool mounts_add_early(struct error *err);

/* All that a sandbox has, under the present root. */
bool mounts_add_all(struct error *err);
