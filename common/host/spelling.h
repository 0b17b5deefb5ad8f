/* Finds the name that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Start with only `typed` set, and offer each candidate. */
struct spelling {
    const char *typed;
    const char *nearest; /* borrowed; NULL if none is near */
    size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *candidate);
