/* Reads the command that a native request asks for. It is checked against cluster/rules.h, and
 * borrows from the JSON and the request. */
#pragma once

#include "web/request.h"

/* The fields of a command. */
bool native_read_command(struct request *request, const json_t *body, struct command *command,
                         struct error *err);

/* The fields of a terminal session. */
bool native_read_terminal(struct request *request, const json_t *body, struct command *command,
                          struct error *err);

/* The fields `cols` and `rows`. */
bool native_read_terminal_size(const json_t *object, struct terminal_size *size, struct error *err);
