/* The head and the tail of output of any length, in bounded memory. */
#pragma once

#include "buffer.h"

/* Starts zeroed but for `limit`, which head and tail share equally. */
struct excerpt {
    size_t limit;
    struct buffer head;
    struct buffer tail;
    uint64_t dropped; /* bytes between the two */
};

void excerpt_add(struct excerpt *excerpt, struct bytes bytes);

size_t excerpt_size(const struct excerpt *excerpt);

/* Lowers the limit of one that has dropped nothing yet. */
void excerpt_narrow(struct excerpt *excerpt, size_t limit);

/* Head and tail as one, borrowed. Add nothing afterwards. */
struct bytes excerpt_join(struct excerpt *excerpt);

void excerpt_free(struct excerpt *excerpt);
