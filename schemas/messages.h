/* The structs of messages.def. */
#pragma once

#include "common/core/message.h"
#include "enums.h"
#include "sizes.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarators. */
#define BOOL(tag, field) bool field;
#define UINT(tag, field) uint64_t field;
#define INT(tag, field) int64_t field;
#define TEXT(tag, field, max) const char *field;
#define BYTES(tag, field, max) struct bytes field;
#define TEXTS(tag, field, count, max) struct texts field;
#define ONE(tag, field, type) struct type field;
#define MANY(tag, field, type, count) struct type##_list field;
#define MESSAGE(name, fields)     \
    struct name {                 \
        fields                    \
    };                            \
    struct name##_list {          \
        const struct name *items; \
        size_t count;             \
    };                            \
    const struct message_type *name##_type(void);
/* NOLINTEND(bugprone-macro-parentheses) */

#include "messages.def"

#undef BOOL
#undef UINT
#undef INT
#undef TEXT
#undef BYTES
#undef TEXTS
#undef ONE
#undef MANY
#undef MESSAGE

/* The result borrows from `err`, which may be NULL for success. */
struct failure failure_from_error(const struct error *err);

/* Returns true if `failure` holds none; otherwise fills `err`. */
bool failure_check(const struct failure *failure, struct error *err);
