#include "calls.h"

#include "common/core/memory.h"

static const struct call_kind kinds[] = {
#define CALL(name, number, request, reply) [number] = {#name, request##_type, reply##_type},
#include "calls.def"
};

const struct call_kind *call_kind_of(uint64_t number)
{
    return number < COUNT_OF(kinds) && kinds[number].name != NULL ? &kinds[number] : NULL;
}
