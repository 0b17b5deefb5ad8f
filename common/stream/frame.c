#include "frame.h"

#include <assert.h>
#include <endian.h>
#include <string.h>
#include <sys/param.h>

static const char magic[4] = {'W', 'R', 'N', '1'};

struct header {
    char magic[sizeof(magic)];
    uint8_t kind;
    uint8_t part;
    uint16_t unused;
    uint32_t stream;
    uint32_t size;
    uint64_t session;
};

static_assert(sizeof(struct header) + sizeof(uint64_t) == FRAME_OVERHEAD, "no padding");

size_t frame_size(const struct frame *frame)
{
    return frame->payload.size + FRAME_OVERHEAD;
}

void frame_write(const struct frame *frame, struct buffer *out)
{
    assert(frame->payload.size <= STREAM_PART_MAX);
    struct header header = {
        .kind = frame->kind,
        .part = frame->part,
        .stream = htole32(frame->stream),
        .size = htole32((uint32_t)frame->payload.size),
        .session = htole64(frame->session),
    };
    memcpy(header.magic, magic, sizeof(magic));
    uint64_t trailer = ~header.session;
    buffer_reserve(out, frame_size(frame));
    buffer_append(out, BYTES_OF(&header, sizeof(header)));
    buffer_append(out, frame->payload);
    buffer_append(out, BYTES_OF(&trailer, sizeof(trailer)));
}

static enum frame_result skip_junk(struct bytes *input)
{
    const uint8_t *next = memchr(input->data + 1, magic[0], input->size - 1);
    *input = bytes_after(*input, next == NULL ? input->size : (size_t)(next - input->data));
    return FRAME_JUNK;
}

enum frame_result frame_read(struct bytes *input, uint64_t session, struct frame *frame)
{
    if (input->size > 0 && memcmp(input->data, magic, MIN(input->size, sizeof(magic))) != 0) {
        return skip_junk(input);
    }
    struct header header;
    if (input->size < sizeof(header)) {
        return FRAME_INCOMPLETE;
    }
    memcpy(&header, input->data, sizeof(header));
    *frame = (struct frame){
        .kind = header.kind,
        .part = header.part,
        .stream = le32toh(header.stream),
        .session = le64toh(header.session),
        .payload = BYTES_OF(input->data + sizeof(header), le32toh(header.size)),
    };
    if (frame->payload.size > STREAM_PART_MAX || (session != 0 && frame->session != session)) {
        return skip_junk(input);
    }
    if (input->size < frame_size(frame)) {
        return FRAME_INCOMPLETE;
    }
    uint64_t trailer = 0;
    memcpy(&trailer, frame->payload.data + frame->payload.size, sizeof(trailer));
    if (trailer != ~header.session) {
        return skip_junk(input);
    }
    *input = bytes_after(*input, frame_size(frame));
    return FRAME_WHOLE;
}
