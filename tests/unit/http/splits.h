/* Feeds a streaming parser the same bytes in many different pieces. */
#pragma once

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "unit.h"

/* A string literal, with any NULs inside it. */
#define LITERAL(text) BYTES_OF(text, sizeof(text) - 1)

struct pieces {
    struct bytes rest;
    size_t next_size;
    size_t later_size;
    uint8_t *copy;
};

/* Each piece is an allocation of its own, so that ASan sees a read past it or a kept pointer. */
static inline bool next_piece(struct pieces *pieces, struct bytes *piece)
{
    free(TAKE(pieces->copy));
    size_t size = MIN(pieces->next_size, pieces->rest.size);
    if (size == 0) {
        return false;
    }
    pieces->copy = memcpy(NEW_ARRAY(uint8_t, size), pieces->rest.data, size);
    *piece = BYTES_OF(pieces->copy, size);
    pieces->rest = bytes_after(pieces->rest, size);
    pieces->next_size = pieces->later_size;
    return true;
}

/* Runs a parser over the pieces, and writes down what it reports. */
typedef void (*transcribe_fn)(struct pieces *pieces, struct buffer *transcript);

static inline char *transcript_of(transcribe_fn transcribe, struct bytes input, size_t first_size,
                                  size_t later_size)
{
    struct pieces pieces = {input, first_size, later_size, NULL};
    AUTO_BUFFER transcript = {0};
    transcribe(&pieces, &transcript);
    free(pieces.copy);
    return text_copy(buffer_text(&transcript));
}

static inline char *transcript_of_whole(transcribe_fn transcribe, struct bytes input)
{
    return transcript_of(transcribe, input, input.size, input.size);
}

/* Cut in two at every point, and into pieces of every size. */
static inline void assert_every_split(transcribe_fn transcribe, struct bytes input,
                                      const char *expected)
{
    for (size_t size = 1; size <= MAX(input.size, 1); size++) {
        AUTO_FREE char *in_two = transcript_of(transcribe, input, size, input.size);
        assert_string_equal(in_two, expected);
        AUTO_FREE char *in_many = transcript_of(transcribe, input, size, size);
        assert_string_equal(in_many, expected);
    }
}

/* Damages each byte in turn. Whatever that does to the meaning, the split must not change it. */
static inline void assert_damage_is_read_alike(transcribe_fn transcribe, struct bytes input)
{
    static const uint8_t replacements[] = {0, '\t', '\n', '\r', ' ', '"', '-', '0', ':', ';', 0xff};
    AUTO_FREE uint8_t *damaged = NEW_ARRAY(uint8_t, input.size);
    for (size_t at = 0; at < input.size; at++) {
        for (size_t i = 0; i < COUNT_OF(replacements); i++) {
            memcpy(damaged, input.data, input.size);
            damaged[at] = replacements[i];
            struct bytes bytes = BYTES_OF(damaged, input.size);
            AUTO_FREE char *whole = transcript_of_whole(transcribe, bytes);
            AUTO_FREE char *bytewise = transcript_of(transcribe, bytes, 1, 1);
            assert_string_equal(whole, bytewise);
        }
    }
}
