#include "enums.h"

#include "common/core/memory.h"
#include "common/core/text.h"

static const char *find_name(const char *const *names, size_t count, uint64_t value)
{
    return value < count && names[value] != NULL ? names[value] : "unknown";
}

static uint64_t find_value(const char *const *names, size_t count, const char *name)
{
    for (size_t value = 0; value < count; value++) {
        if (names[value] != NULL && text_equal(names[value], name)) {
            return value;
        }
    }
    return 0;
}

#define VALUE(constant, number, text) [number] = (text),
#define ENUM(type, values)                                             \
    static const char *const type##_names[] = {values};                \
    const char *type##_name(uint64_t value)                            \
    {                                                                  \
        return find_name(type##_names, COUNT_OF(type##_names), value); \
    }                                                                  \
    uint64_t type##_parse(const char *name)                            \
    {                                                                  \
        return find_value(type##_names, COUNT_OF(type##_names), name); \
    }
#include "enums.def"
