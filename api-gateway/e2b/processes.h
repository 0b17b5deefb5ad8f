/* What the process service's methods share. */
#pragma once

#include "web/request.h"

/* Reads `pty.size` into `size`, and leaves that alone if the message has no `pty`. */
bool envd_read_terminal(const json_t *message, struct terminal_size *size, struct error *err);
