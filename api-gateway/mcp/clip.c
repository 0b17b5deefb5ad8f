#include "clip.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CHARACTER_SIZE_MAX = 4,
};

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t character_size(uint8_t first)
{
    if (first >= 0xf0) {
        return 4;
    }
    if (first >= 0xe0) {
        return 3;
    }
    return first >= 0xc0 ? 2 : 1;
}

struct bytes clip_to_whole_characters(struct bytes text)
{
    for (size_t have = 1; have < CHARACTER_SIZE_MAX && have <= text.size; have++) {
        uint8_t byte = text.data[text.size - have];
        if (!is_continuation(byte)) {
            return have < character_size(byte) ? BYTES_OF(text.data, text.size - have) : text;
        }
    }
    return text;
}

static struct bytes from_whole_character(struct bytes text)
{
    for (size_t i = 1; i < CHARACTER_SIZE_MAX && text.size > 0 && is_continuation(*text.data);
         i++) {
        text = bytes_after(text, 1);
    }
    return text;
}

static void append_lines(struct buffer *out, struct bytes text)
{
    buffer_append(out, text);
    if (text.size > 0 && text.data[text.size - 1] != '\n') {
        buffer_append_text(out, "\n");
    }
}

void clip_append(struct buffer *out, struct bytes text, uint64_t dropped, size_t limit)
{
    if (text.size <= limit && dropped == 0) {
        append_lines(out, text);
        return;
    }
    size_t half = MIN(text.size, limit) / 2;
    struct bytes head = clip_to_whole_characters(BYTES_OF(text.data, half));
    struct bytes tail = from_whole_character(bytes_after(text, text.size - half));
    append_lines(out, head);
    buffer_printf(out, "[... %" PRIu64 " bytes are left out here ...]\n",
                  dropped + text.size - head.size - tail.size);
    append_lines(out, tail);
}
