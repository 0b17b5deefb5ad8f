#include "mask.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/http/headers.h"
#include "common/http/url.h"

enum {
    BASE64_GROUP = 3,
    BASE64_BITS = 6,
};

static void wipe(char *text)
{
    explicit_bzero(text, strlen(text));
    free(text);
}

/* Takes `pattern`. */
static void add_pattern(struct mask *mask, char *pattern)
{
    for (size_t i = 0; i < mask->count; i++) {
        if (text_equal(mask->patterns[i], pattern)) {
            wipe(pattern);
            return;
        }
    }
    mask->patterns = memory_resize(mask->patterns, (mask->count + 1) * sizeof(*mask->patterns));
    mask->patterns[mask->count++] = pattern;
    mask->longest = MAX(mask->longest, strlen(pattern));
}

static char *escape(const char *secret, const char *special)
{
    char *escaped = NEW_ARRAY(char, 2 * strlen(secret) + 1);
    for (char *next = escaped; *secret != '\0'; secret++) {
        if (strchr(special, *secret) != NULL) {
            *next++ = '\\';
        }
        *next++ = *secret;
    }
    return escaped;
}

static char *url_safe(const char *base64)
{
    char *copy = text_copy(base64);
    for (char *digit = strpbrk(copy, "+/"); digit != NULL; digit = strpbrk(digit, "+/")) {
        *digit = *digit == '+' ? '-' : '_';
    }
    return copy;
}

/* The digits that the secret alone decides, when it begins `offset` bytes into a group. */
static void add_base64(struct mask *mask, const char *secret, size_t offset)
{
    char *shifted = text_format("%*s%s", (int)offset, "", secret);
    AUTO_BUFFER encoded = {0};
    base64_encode(bytes_of_text(shifted), &encoded);
    size_t first = howmany(offset * CHAR_BIT, BASE64_BITS);
    size_t end = strlen(shifted) * CHAR_BIT / BASE64_BITS;
    char *digits = text_of_bytes(BYTES_OF(encoded.data + first, end - first));
    add_pattern(mask, url_safe(digits));
    add_pattern(mask, digits);
    explicit_bzero(encoded.data, encoded.size);
    wipe(shifted);
}

static void add_spellings(struct mask *mask, const char *secret)
{
    add_pattern(mask, text_copy(secret));
    add_pattern(mask, url_encode(secret));
    add_pattern(mask, escape(secret, "\"\\"));
    add_pattern(mask, escape(secret, "\"\\/"));
    for (size_t offset = 0; offset < BASE64_GROUP; offset++) {
        add_base64(mask, secret, offset);
    }
}

void mask_add(struct mask *mask, const char *secret)
{
    /* An origin drops the blanks around a header's value, and so would not echo them. */
    char *trimmed = text_of_bytes(header_trim(bytes_of_text(secret)));
    if (strlen(trimmed) >= MASKED_SIZE_MIN) {
        add_spellings(mask, trimmed);
    }
    wipe(trimmed);
}

/* `copy` is of the last `size` bytes of `text`. */
static void cover(const struct mask *mask, struct bytes text, uint8_t *copy, size_t size)
{
    size_t copy_start = text.size - size;
    for (size_t i = 0; i < mask->count; i++) {
        size_t length = strlen(mask->patterns[i]);
        size_t from = copy_start - MIN(copy_start, length - 1);
        const uint8_t *found;
        while ((found = memmem(text.data + from, text.size - from, mask->patterns[i], length)) !=
               NULL) {
            size_t start = MAX((size_t)(found - text.data), copy_start);
            from = (size_t)(found - text.data) + length;
            memset(copy + (start - copy_start), '*', from - start);
        }
    }
}

char *mask_text(const struct mask *mask, const char *text)
{
    char *copy = text_copy(text);
    cover(mask, bytes_of_text(text), (uint8_t *)copy, strlen(text));
    return copy;
}

/* No secret has a line's end in it, since it is sent in a header. */
static size_t count_doubtful(struct bytes bytes, size_t most)
{
    size_t count = 0;
    for (; count < MIN(most, bytes.size); count++) {
        uint8_t byte = bytes.data[bytes.size - 1 - count];
        if (byte == '\n' || byte == '\r') {
            break;
        }
    }
    return count;
}

struct bytes mask_feed(struct mask *mask, struct bytes bytes)
{
    if (mask->count == 0 || bytes.size == 0) {
        return bytes;
    }
    buffer_consume(&mask->ready, mask->given);
    buffer_append(&mask->ready, bytes);
    buffer_append(&mask->recent, bytes);
    cover(mask, buffer_bytes(&mask->recent), mask->ready.data, mask->ready.size);

    size_t doubtful = count_doubtful(buffer_bytes(&mask->recent), mask->longest - 1);
    buffer_consume(&mask->recent, mask->recent.size - doubtful);
    mask->given = mask->ready.size - MIN(doubtful, mask->ready.size);
    return BYTES_OF(mask->ready.data, mask->given);
}

struct bytes mask_release(struct mask *mask)
{
    buffer_consume(&mask->ready, mask->given);
    mask->given = mask->ready.size;
    return buffer_bytes(&mask->ready);
}

bool mask_is_holding(const struct mask *mask)
{
    return mask->ready.size > mask->given;
}

void mask_free(struct mask *mask)
{
    for (size_t i = 0; i < mask->count; i++) {
        wipe(mask->patterns[i]);
    }
    free(mask->patterns);
    buffer_free(&mask->recent);
    buffer_free(&mask->ready);
    *mask = (struct mask){0};
}
