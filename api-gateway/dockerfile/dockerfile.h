/* Turns a Dockerfile into a recipe. Pure. What Warren does not support is refused by its line, and
 * what has no effect in a sandbox is accepted with a note. */
#pragma once

#include "schemas/messages.h"

struct dockerfile_options {
    struct variable_list arguments;
    const char *target;  /* the stage to stop at, or NULL for the last */
    const char *context; /* an upload's HEX, or NULL */
};

/* A request with its recipe's stages and its notes, for free(). Fails with ERR_INVALID. */
struct build_request *dockerfile_parse(struct bytes file, const struct dockerfile_options *options,
                                       struct error *err);
