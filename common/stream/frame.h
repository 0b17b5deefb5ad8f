/* Frames on a link. All numbers are little-endian.
 *
 *   magic "WRN1" | kind: 1 | part: 1 | unused: 2 | stream: 4 | size: 4 | session: 8
 *   payload: size | the session, inverted: 8
 *
 * A link can be cut inside a frame, and its reader then takes the next bytes for the missing ones.
 * The trailer exposes that at no cost per byte, which a checksum has under emulation. The reader
 * then searches for the next header, from just after the false one. */
#pragma once

#include "stream.h"

enum {
    FRAME_OVERHEAD = 32,
    FRAME_MAX = STREAM_PART_MAX + FRAME_OVERHEAD,
};

/* Kinds that a reader does not know are skipped. */
enum frame_kind {
    FRAME_HELLO = 1,  /* begins a session, and is echoed; repeated, it is a ping */
    FRAME_RESET = 2,  /* the server does not know this session */
    FRAME_OPEN = 3,   /* a stream_opening */
    FRAME_PART = 4,   /* spends its whole size of the stream's credit */
    FRAME_CREDIT = 5, /* a stream_credit */
    FRAME_CLOSE = 6,  /* a failure, empty on success */
    FRAME_PARK = 7,   /* the sender's last frame on this wire, and is echoed */
};

struct frame {
    uint8_t kind;
    uint8_t part;
    uint32_t stream;
    uint64_t session;
    struct bytes payload;
};

enum frame_result {
    FRAME_WHOLE,
    FRAME_INCOMPLETE,
    FRAME_JUNK,
};

void frame_write(const struct frame *frame, struct buffer *out);

/* Reads from the front of `input`, and moves it past a whole frame or some junk. Unless `session`
 * is 0, frames of other sessions are junk. The payload points into the input. */
enum frame_result frame_read(struct bytes *input, uint64_t session, struct frame *frame);

/* Its size on the link. */
size_t frame_size(const struct frame *frame);
