/* The sandbox's root file system: its own disk, laid over the template's image. */
#pragma once

#include "common/core/error.h"

/* Builds it from the initramfs, and moves the agent into it. */
bool root_enter(struct error *err);

/* Builds it again on an emptied disk, since ext4 cannot shrink. Nothing may be running. */
bool root_rebuild(struct error *err);
