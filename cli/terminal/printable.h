/* Other people's text, made safe to show. */
#pragma once

#include "common/core/buffer.h"

/* Appends the text with escapes in place of whatever could steer a terminal or disguise the line:
 * controls, marks that change the direction of writing, and broken UTF-8. Returns how many columns
 * that fills. Past `max_width` it is cut, and ends in dots. */
size_t printable_append(struct buffer *out, const char *text, size_t max_width);
