/* For each table in enums.def: `enum NAME`, and
 *   const char *NAME_name(uint64_t value);   "unknown" for a number that the table lacks
 *   uint64_t NAME_parse(const char *name);   0 for a name that the table lacks */
#pragma once

#include <stdint.h>

#define VALUE(constant, number, text) constant = (number),
#define ENUM(type, values)                   \
    enum type {                              \
        values                               \
    };                                       \
    const char *type##_name(uint64_t value); \
    uint64_t type##_parse(const char *name);
#include "enums.def"
#undef ENUM
#undef VALUE
