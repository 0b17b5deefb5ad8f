/* Joins an MCP client on stdin and stdout to the server's /mcp: each line is one POST. */
#pragma once

#include "common/core/error.h"

/* `path` is encoded, with its query, and `settings` is the value of the header Warren-Sandbox.
 * Returns once stdin has ended and every request has its answer. */
bool mcp_bridge_run(const char *path, const char *settings, struct error *err);
