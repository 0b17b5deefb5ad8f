#include "borders.h"

#include <sys/param.h>

enum {
    GRPC_HEAD_SIZE = 5,
    /* RFC 6455, section 5.2. A server's frames have no masking key. */
    WEBSOCKET_HEAD_SIZE = 2,
    LENGTH_BITS = 0x7f,
    LENGTH_IN_2_BYTES = 126,
    LENGTH_IN_8_BYTES = 127,
};

/* As far as the part that has been read can tell. */
static size_t whole_head_size(const struct borders *borders)
{
    if (borders->framing == FRAMING_GRPC) {
        return GRPC_HEAD_SIZE;
    }
    int length = borders->head_size < WEBSOCKET_HEAD_SIZE ? 0 : borders->head[1] & LENGTH_BITS;
    if (length == LENGTH_IN_8_BYTES) {
        return WEBSOCKET_HEAD_SIZE + sizeof(uint64_t);
    }
    return WEBSOCKET_HEAD_SIZE + (length == LENGTH_IN_2_BYTES ? sizeof(uint16_t) : 0);
}

static uint64_t payload_size(const struct borders *borders)
{
    bool is_grpc = borders->framing == FRAMING_GRPC;
    if (!is_grpc && borders->head_size == WEBSOCKET_HEAD_SIZE) {
        return borders->head[1] & LENGTH_BITS;
    }
    uint64_t size = 0;
    for (size_t i = is_grpc ? 1 : WEBSOCKET_HEAD_SIZE; i < borders->head_size; i++) {
        size = size << CHAR_BIT | borders->head[i];
    }
    return size;
}

/* Passes one byte of a head, or as much of a payload as there is. */
static void step(struct borders *borders, struct bytes *input)
{
    size_t size = 1;
    if (borders->remaining > 0) {
        size = MIN(input->size, borders->remaining);
        borders->remaining -= size;
    } else {
        borders->head[borders->head_size++] = input->data[0];
        if (borders->head_size == whole_head_size(borders)) {
            borders->remaining = payload_size(borders);
            borders->head_size = 0;
        }
    }
    *input = bytes_after(*input, size);
}

bool borders_take(struct borders *borders, struct bytes *input, struct bytes *taken)
{
    struct borders ahead = *borders;
    struct bytes unseen = borders->framing == FRAMING_NONE ? NO_BYTES : *input;
    size_t whole_size = 0;
    while (unseen.size > 0) {
        step(&ahead, &unseen);
        if (ahead.remaining == 0 && ahead.head_size == 0) {
            whole_size = input->size - unseen.size;
        }
    }
    *borders = whole_size > 0 ? (struct borders){.framing = borders->framing} : ahead;
    *taken = BYTES_OF(input->data, whole_size > 0 ? whole_size : input->size);
    *input = bytes_after(*input, taken->size);
    return whole_size > 0;
}
