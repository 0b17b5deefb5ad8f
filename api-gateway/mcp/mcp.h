/* The Model Context Protocol, over streamable HTTP. It keeps no sessions, so any gateway can serve
 * any message, and each tool is a translation into calls of the native API. */
#pragma once

#include "web/router.h"

extern const struct route mcp_routes[];
