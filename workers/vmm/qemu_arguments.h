#pragma once

#include "vmm.h"

/* Appends QEMU's command line, with a NUL after each argument. */
void qemu_arguments(const char *program, const struct vmm_spec *spec, struct buffer *out);

/* The block node of the sandbox's own disk. */
#define QEMU_DISK_NODE "disk"
