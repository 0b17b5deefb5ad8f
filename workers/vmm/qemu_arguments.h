#pragma once

#include "vmm.h"

/* Appends QEMU's command line, with a NUL after each argument. */
void qemu_arguments(const char *program, const struct vmm_spec *spec, struct buffer *out);

/* The block node of the sandbox's own disk. */
#define QEMU_DISK_NODE "disk"

/* The part of those that a NIC adds. */
void qemu_nic_arguments(struct buffer *out);
