/* Follows where a stream's messages end, so that masking never holds back the end of one that the
 * guest is waiting for. Pure. */
#pragma once

#include "common/core/buffer.h"

enum framing {
    FRAMING_NONE,
    FRAMING_GRPC, /* a flag and a length, as Connect has too */
    FRAMING_WEBSOCKET,
};

enum {
    FRAME_HEAD_SIZE_MAX = 10,
};

/* Starts zeroed, but for its framing. */
struct borders {
    enum framing framing;
    uint8_t head[FRAME_HEAD_SIZE_MAX];
    size_t head_size;
    uint64_t remaining; /* of the frame's payload */
};

/* Takes bytes from the front of `input`, up to the end of the last frame that ends in it, or all of
 * it if none does. Returns whether one did. */
bool borders_take(struct borders *borders, struct bytes *input, struct bytes *taken);
