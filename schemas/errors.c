#include "errors.h"

#include "common/core/memory.h"

static const struct error_kind kinds[] = {
#define ERROR(name, number, ...) [number] = {ERR_##name, __VA_ARGS__},
#include "errors.def"
#undef ERROR
};

const struct error_kind *error_kind_of(uint64_t number)
{
    if (number >= COUNT_OF(kinds) || kinds[number].api_code == NULL) {
        return &kinds[ERR_INTERNAL];
    }
    return &kinds[number];
}
