/* Sends our stdin, and the terminal's size, to a process over its WebSocket. There is one stdin,
 * so there is one of these. */
#pragma once

#include "api/socket.h"
#include "common/core/loop.h"

/* Whether stdin is a pipe or a file, and so neither a terminal nor /dev/null. */
bool input_is_redirected(void);

/* Starts, or goes on after a drop. `failed` is called if stdin cannot be read. */
void input_connect(struct socket *socket, bool has_terminal, done_fn failed, void *context);

/* Returns false if bytes were in flight, so that nobody knows whether they arrived. */
bool input_disconnect(void);

void input_acknowledge(int64_t sequence);

/* The process takes no more. */
void input_stop(void);
