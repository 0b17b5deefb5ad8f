/* The bus's calls, from calls.def. */
#pragma once

#include "messages.h"

enum call {
#define CALL(name, number, request, reply) CALL_##name = (number),
#include "calls.def"
#undef CALL
};

struct call_kind {
    const char *name;
    message_type_fn request;
    message_type_fn reply;
};

/* NULL for a number that this release lacks. */
const struct call_kind *call_kind_of(uint64_t number);
