/* A link's bytes. The same frames are found however they are split, and each is written back as it
 * came. The first byte is the reader's session, or 0 for any. */
#include "common/stream/frame.h"
#include "fuzz.h"

enum {
    UNUSED_OFFSET = 6,
    UNUSED_SIZE = 2,
};

static void check_written_back(const struct frame *frame, struct bytes original)
{
    AUTO_BUFFER written = {0};
    frame_write(frame, &written);
    assert(written.size == frame_size(frame));
    memcpy(written.data + UNUSED_OFFSET, original.data + UNUSED_OFFSET, UNUSED_SIZE);
    assert(same_bytes(buffer_bytes(&written), original));
}

static void read_frames(void *context, struct cutter *pieces, struct buffer *account)
{
    uint64_t session = *(uint64_t *)context;
    AUTO_BUFFER held = {0};
    for (struct bytes piece; cutter_next(pieces, &piece);) {
        buffer_append(&held, piece);
        AUTO_CUTTER exact = cutter_new(buffer_bytes(&held), false);
        struct bytes rest = NO_BYTES;
        cutter_next(&exact, &rest);
        struct bytes before = rest;
        struct frame frame;
        for (enum frame_result result;
             (result = frame_read(&rest, session, &frame)) != FRAME_INCOMPLETE; before = rest) {
            assert(rest.size < before.size);
            if (result == FRAME_WHOLE) {
                assert(session == 0 || frame.session == session);
                check_written_back(&frame, BYTES_OF(before.data, before.size - rest.size));
                frame_write(&frame, account);
            }
        }
        buffer_consume(&held, held.size - rest.size);
    }
}

void fuzz_one(struct bytes input)
{
    uint64_t session = take_byte(&input);
    check_any_split(input, read_frames, &session);
}
