#pragma once

#include "common/core/buffer.h"

/* Writes a new file: the cpio archive at `base`, then one more that holds `agent` as /init, and
 * `template` unless that is empty. The kernel unpacks archives in turn. Blocks. */
bool initramfs_write(const char *path, const char *base, struct bytes agent, struct bytes template,
                     struct error *err);
