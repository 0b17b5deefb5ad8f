#include "encoding.h"

#include <endian.h>
#include <limits.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>

enum {
    DIGIT_BITS = 6,
    PAIR_BITS = 2 * DIGIT_BITS,
    /* Whole pairs of digits in a 64-bit word, and the bytes that they stand for. */
    PAIRS_PER_WORD = 4,
    BYTES_PER_WORD = PAIRS_PER_WORD * PAIR_BITS / CHAR_BIT,
};

static char digit_pairs[1 << PAIR_BITS][2];

void hex_encode(struct bytes bytes, struct buffer *out)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        char pair[] = {digits[bytes.data[i] >> 4], digits[bytes.data[i] & 15]};
        buffer_append(out, BYTES_OF(pair, sizeof(pair)));
    }
}

static void fill_digit_pairs(void)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < sizeof(digit_pairs) / sizeof(digit_pairs[0]); i++) {
        digit_pairs[i][0] = digits[i >> DIGIT_BITS];
        digit_pairs[i][1] = digits[i % (1 << DIGIT_BITS)];
    }
}

/* All streamed output passes through here. OpenSSL makes one digit at a time, which took two fifths
 * of the gateway's time, so it gets only the last bytes and the padding. */
void base64_encode(struct bytes bytes, struct buffer *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_digit_pairs);

    uint8_t *room = buffer_reserve(out, (bytes.size + 2) / 3 * 4 + 1);
    size_t done = 0;
    for (uint64_t word = 0; done + sizeof(word) <= bytes.size; done += BYTES_PER_WORD) {
        memcpy(&word, bytes.data + done, sizeof(word));
        word = be64toh(word);
#pragma GCC unroll PAIRS_PER_WORD
        for (int pair = 0; pair < PAIRS_PER_WORD; pair++, word <<= PAIR_BITS) {
            room = mempcpy(room, digit_pairs[word >> (sizeof(word) * CHAR_BIT - PAIR_BITS)], 2);
        }
    }
    struct bytes rest = bytes_after(bytes, done);
    room += EVP_EncodeBlock(room, rest.data, (int)rest.size);
    out->size = (size_t)(room - out->data);
}

bool base64_decode(struct bytes text, struct buffer *out)
{
    if (text.size == 0) {
        return true;
    }
    if (text.size % 4 != 0 || text.size > INT_MAX) {
        return false;
    }
    size_t padding = 0;
    while (padding < 2 && text.data[text.size - 1 - padding] == '=') {
        padding++;
    }
    /* OpenSSL takes '=' anywhere, and trims white space, which shows in the length. */
    if (memchr(text.data, '=', text.size - padding) != NULL) {
        return false;
    }
    size_t padded_size = text.size / 4 * 3;
    uint8_t *room = buffer_reserve(out, padded_size);
    if (EVP_DecodeBlock(room, text.data, (int)text.size) != (int)padded_size) {
        return false;
    }
    out->size += padded_size - padding;
    return true;
}

/* The length of the character at the front, or 0 if it is malformed (RFC 3629, section 4). */
static size_t utf8_character_length(struct bytes bytes)
{
    uint8_t lead = bytes.data[0];
    if (lead < 0x80) {
        return 1;
    }
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || bytes.size < length) {
        return 0;
    }
    uint32_t point = lead & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes.data[i] & 0x3f);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[length] || point > 0x10ffff || is_surrogate ? 0 : length;
}

void utf8_repair(struct bytes bytes, struct buffer *out)
{
    while (bytes.size > 0) {
        size_t length = utf8_character_length(bytes);
        buffer_append(out,
                      length > 0 ? BYTES_OF(bytes.data, length) : bytes_of_text("\xef\xbf\xbd"));
        bytes = bytes_after(bytes, length > 0 ? length : 1);
    }
}
