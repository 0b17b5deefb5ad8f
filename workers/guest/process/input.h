/* A process's stdin or terminal, and the streams that write to it. Each part goes in whole before
 * the next begins, whichever streams they came from. */
#pragma once

#include "common/stream/stream.h"

struct input;

/* Takes the descriptor. */
struct input *input_new(int fd, bool is_terminal);

/* For when the process has exited. Takes NULL. */
void input_free(struct input *input);

/* Takes the stream, and serves INPUT on it. */
void input_attach(struct input *input, struct stream *stream);

/* Fails unless this is a terminal. Takes NULL. */
bool input_resize(struct input *input, const struct terminal_size *size, struct error *err);
