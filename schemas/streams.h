/* The methods and parts of streams, from streams.def. */
#pragma once

#include "messages.h"

#define RAW_PART(name, number)
#define PART(name, number, message)
#define METHOD(name, number, ...) METHOD_##name = (number),
enum method {
#include "streams.def"
};
#undef METHOD
#undef PART
#undef RAW_PART

#define RAW_PART(name, number) PART_##name = (number),
#define PART(name, number, message) PART_##name = (number),
#define METHOD(...)
enum part_kind {
#include "streams.def"
};
#undef METHOD
#undef PART
#undef RAW_PART

enum method_caller {
    WORKER_ONLY,
    ANY_CALLER,
};

struct method_kind {
    const char *name;
    message_type_fn request;
    message_type_fn reply;
    enum method_caller caller;
};

/* NULL for a number that this release lacks. */
const struct method_kind *method_kind_of(uint64_t number);

/* NULL for a part that is raw or unknown. */
const struct message_type *part_type_of(uint64_t number);
