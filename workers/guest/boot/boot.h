#pragma once

#include "common/core/error.h"

/* Takes the guest from a bare initramfs to a system that can run commands. */
bool boot(struct error *err);
