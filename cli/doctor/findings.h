/* What `warren doctor` has to say, in the order in which it was found. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"

enum level {
    LEVEL_OK,
    LEVEL_ADVICE,  /* it would be faster, or easier to run */
    LEVEL_WARNING, /* sandboxes run, but not as a production host should run them */
    LEVEL_FAILURE, /* they cannot run */
    LEVEL_COUNT,
};

struct findings {
    json_t *list; /* of {check, level, message, remedy}; the owner makes and frees it */
    size_t counts[LEVEL_COUNT];
};

PRINTF_LIKE(3)
void findings_pass(struct findings *findings, const char *check, const char *format, ...);

/* Whatever is not well comes with its remedy. */
PRINTF_LIKE(5)
void findings_add(struct findings *findings, const char *check, enum level level,
                  const char *remedy, const char *format, ...);
