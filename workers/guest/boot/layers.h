/* The read-only layers of the root. */
#pragma once

#include "common/core/buffer.h"

/* Mounts each one in the initramfs. */
bool layers_mount(struct error *err);

/* Appends their folders, as an overlay's `lowerdir` takes them. */
void layers_list(struct buffer *out);

/* The device that holds the kernel's modules. */
const char *layers_system_device(void);
