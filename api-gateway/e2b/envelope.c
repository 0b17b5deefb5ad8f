#include "envelope.h"

#include <arpa/inet.h>
#include <string.h>

enum envelope_result envelope_read(struct bytes *input, struct bytes *message, struct error *err)
{
    if (input->size < ENVELOPE_HEAD_SIZE) {
        return ENVELOPE_NEED_MORE;
    }
    uint32_t length = 0;
    memcpy(&length, input->data + 1, sizeof(length));
    length = ntohl(length);
    if (input->data[0] != ENVELOPE_MESSAGE) {
        error_set(err, ERR_INVALID, "a message must be in an envelope, and not compressed");
        return ENVELOPE_FAILED;
    }
    if (length > RPC_MESSAGE_MAX) {
        error_set(err, ERR_TOO_LARGE, "a message is larger than %d bytes", RPC_MESSAGE_MAX);
        return ENVELOPE_FAILED;
    }
    if (input->size - ENVELOPE_HEAD_SIZE < length) {
        return ENVELOPE_NEED_MORE;
    }
    *message = BYTES_OF(input->data + ENVELOPE_HEAD_SIZE, length);
    *input = bytes_after(*input, ENVELOPE_HEAD_SIZE + (size_t)length);
    return ENVELOPE_READ;
}

void envelope_begin(struct buffer *out)
{
    buffer_reserve(out, ENVELOPE_HEAD_SIZE);
    out->size += ENVELOPE_HEAD_SIZE;
}

void envelope_seal(struct buffer *out, enum envelope_flags flags)
{
    uint32_t length = htonl((uint32_t)(out->size - ENVELOPE_HEAD_SIZE));
    out->data[0] = (uint8_t)flags;
    memcpy(out->data + 1, &length, sizeof(length));
}
