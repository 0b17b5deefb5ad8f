/* The sandbox's own disk: an ext4 file system that fills its device. Every call blocks. */
#pragma once

#include <stdint.h>

#include "common/core/error.h"

/* Where it is mounted in the initramfs. */
#define DISK_FOLDER "/disk"

/* These two need the initramfs as the root. Formatting loses all that the disk held. */
bool disk_mount(struct error *err);
bool disk_format(struct error *err);

/* In bytes: what the file system was last made to fill. */
uint64_t disk_size(void);

/* Waits until the kernel has noticed that the host resized the device. */
bool disk_await_device(uint64_t size, struct error *err);

/* Makes the file system fill a device that has grown. */
bool disk_grow(struct error *err);

bool disk_flush(struct error *err);
bool disk_usage(uint64_t *total, uint64_t *used, struct error *err);
