#include "streams.h"

#include "common/core/memory.h"

#define RAW_PART(name, number)

static const struct method_kind methods[] = {
#define PART(name, number, message)
#define METHOD(name, number, request, reply, caller) \
    [number] = {#name, request##_type, reply##_type, caller},
#include "streams.def"
#undef METHOD
#undef PART
};

static const message_type_fn parts[] = {
#define PART(name, number, message) [number] = message##_type,
#define METHOD(...)
#include "streams.def"
};

const struct method_kind *method_kind_of(uint64_t number)
{
    return number < COUNT_OF(methods) && methods[number].name != NULL ? &methods[number] : NULL;
}

const struct message_type *part_type_of(uint64_t number)
{
    return number < COUNT_OF(parts) && parts[number] != NULL ? parts[number]() : NULL;
}
