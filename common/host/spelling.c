#include "spelling.h"

#include <string.h>
#include <sys/param.h>

enum {
    NAME_LENGTH_MAX = 64,
    TYPED_LENGTH_MAX = 4 * NAME_LENGTH_MAX,
    ALWAYS_NEAR = 2,
};

/* Levenshtein's distance, one row at a time. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t width = strnlen(right, NAME_LENGTH_MAX);
    size_t row[NAME_LENGTH_MAX + 1];
    for (size_t column = 0; column <= width; column++) {
        row[column] = column;
    }
    for (; *left != '\0'; left++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= width; column++) {
            size_t replaced = diagonal + (*left != right[column - 1]);
            diagonal = row[column];
            row[column] = MIN(replaced, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[width];
}

void spelling_offer(struct spelling *spelling, const char *candidate)
{
    /* A client chooses what is typed, and may make it megabytes long. */
    if (strnlen(spelling->typed, TYPED_LENGTH_MAX + 1) > TYPED_LENGTH_MAX) {
        return;
    }
    size_t distance = edit_distance(spelling->typed, candidate);
    if (distance <= MAX(ALWAYS_NEAR, strlen(candidate) / 3) &&
        (spelling->nearest == NULL || distance < spelling->distance)) {
        spelling->nearest = candidate;
        spelling->distance = distance;
    }
}
