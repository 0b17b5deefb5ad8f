/* The end of what a VMM and its guest's serial port have written. Nothing more is kept. */
#pragma once

#include "common/core/buffer.h"

struct console;

/* Takes the reading end of a pipe, which must not block. */
struct console *console_new(int fd);

/* Takes NULL. */
void console_free(struct console *console);

/* Adds the most telling part to the message of `err`. */
void console_explain(struct console *console, struct error *err);

/* Appends at most `room` bytes of `output`, as one line of printable ASCII: around a kernel's
 * first fault or panic if there is one, and otherwise the end. */
void console_excerpt(struct bytes output, size_t room, struct buffer *out);
