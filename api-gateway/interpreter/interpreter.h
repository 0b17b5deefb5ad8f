/* The native routes of the code interpreter, which is a server in the guest. */
#pragma once

#include "web/router.h"

extern const struct route interpreter_cell_routes[];
extern const struct route interpreter_context_routes[];
