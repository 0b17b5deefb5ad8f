/* Tells a server that was started before the template's snapshot which sandbox it is in now.
 *
 * Whoever connects to the abstract Unix socket `warren-sandbox` reads the sandbox's id, and then
 * each of its variables as NAME=VALUE. Each of these ends in a NUL. */
#pragma once

#include "common/core/error.h"

bool announcer_setup(struct error *err);
