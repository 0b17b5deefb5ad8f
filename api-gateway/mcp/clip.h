/* Cuts text to fit a model's context. Pure. */
#pragma once

#include "common/core/buffer.h"

enum {
    CLIP_MAX = 24 * KIB, /* some 6,000 tokens */
};

/* Appends the text as whole lines. Beyond `limit` bytes it keeps the head and the tail, and says
 * how much it left out, counting the `dropped` that were cut from the middle before. */
void clip_append(struct buffer *out, struct bytes text, uint64_t dropped, size_t limit);

/* Without a character of UTF-8 that the end cuts through. */
struct bytes clip_to_whole_characters(struct bytes text);
