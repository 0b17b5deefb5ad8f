/* A secret on a line, a byte for the framing, and an origin's response. However that is split, the
 * guest gets as many bytes, each as it was or an asterisk, and never the secret. */
#include "common/http/headers.h"
#include "fuzz.h"
#include "http/borders.h"
#include "http/mask.h"

static void pass(struct mask *mask, struct borders *borders, struct bytes piece, struct buffer *out)
{
    while (piece.size > 0) {
        struct bytes taken;
        bool ends_message = borders_take(borders, &piece, &taken);
        assert(taken.size > 0);
        buffer_append(out, mask_feed(mask, taken));
        if (ends_message) {
            buffer_append(out, mask_release(mask));
        }
    }
}

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *secret = take_line(&input);
    struct bytes wanted = header_trim(bytes_of_text(secret));
    struct borders borders = {.framing = take_byte(&input) % (FRAMING_WEBSOCKET + 1)};
    if (!header_is_value(wanted)) {
        return;
    }
    struct mask mask = {0};
    mask_add(&mask, secret);
    AUTO_BUFFER out = {0};
    AUTO_CUTTER pieces = cutter_new(input, true);
    for (struct bytes piece; cutter_next(&pieces, &piece);) {
        pass(&mask, &borders, piece, &out);
    }
    buffer_append(&out, mask_release(&mask));
    assert(!mask_is_holding(&mask));

    assert(out.size == input.size);
    for (size_t i = 0; i < out.size; i++) {
        assert(out.data[i] == input.data[i] || out.data[i] == '*');
    }
    /* Masking could itself spell a secret that has an asterisk. */
    if (out.size > 0 && wanted.size >= MASKED_SIZE_MIN && strchr(secret, '*') == NULL) {
        assert(memmem(out.data, out.size, wanted.data, wanted.size) == NULL);
        AUTO_FREE char *text = text_of_bytes(input);
        AUTO_FREE char *masked = mask_text(&mask, text);
        assert(memmem(masked, strlen(masked), wanted.data, wanted.size) == NULL);
    }
    mask_free(&mask);
}
