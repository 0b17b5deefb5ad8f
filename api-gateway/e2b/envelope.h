/* The framing of Connect's streams: a byte of flags, a big-endian 32-bit length, and JSON. */
#pragma once

#include "common/core/buffer.h"

enum {
    ENVELOPE_HEAD_SIZE = 5,
    /* For a process's input. Other messages have the router's limit. */
    RPC_MESSAGE_MAX = 16 * MIB,
};

enum envelope_flags {
    ENVELOPE_MESSAGE = 0,
    ENVELOPE_LAST = 2,
};

enum envelope_result {
    ENVELOPE_NEED_MORE,
    ENVELOPE_READ,
    ENVELOPE_FAILED,
};

/* Takes a whole message from the front of `input`, or nothing. `*message` borrows from the input.
 */
enum envelope_result envelope_read(struct bytes *input, struct bytes *message, struct error *err);

/* To write one, begin it in an empty buffer, append the JSON, and seal it. */
void envelope_begin(struct buffer *out);
void envelope_seal(struct buffer *out, enum envelope_flags flags);
