/* The descriptions of messages.def, which drive the codec. */
#include "messages.h"

#include "common/core/memory.h"

#define FIELD(kind, tag, field, count, max, type) \
    {kind, tag, #field, offsetof(self, field), count, max, type},
#define BOOL(tag, field) FIELD(FIELD_BOOL, tag, field, 0, 0, NULL)
#define UINT(tag, field) FIELD(FIELD_UINT, tag, field, 0, 0, NULL)
#define INT(tag, field) FIELD(FIELD_INT, tag, field, 0, 0, NULL)
#define TEXT(tag, field, max) FIELD(FIELD_TEXT, tag, field, 0, max, NULL)
#define BYTES(tag, field, max) FIELD(FIELD_BYTES, tag, field, 0, max, NULL)
#define TEXTS(tag, field, count, max) FIELD(FIELD_TEXTS, tag, field, count, max, NULL)
#define ONE(tag, field, type) FIELD(FIELD_ONE, tag, field, 0, 0, type##_type)
#define MANY(tag, field, type, count) FIELD(FIELD_MANY, tag, field, count, 0, type##_type)
/* NOLINTBEGIN(bugprone-macro-parentheses): `fields` is a list of initialisers. */
#define MESSAGE(name, fields)                                                                    \
    const struct message_type *name##_type(void)                                                 \
    {                                                                                            \
        typedef struct name self;                                                                \
        static const struct message_field list[] = {fields{0}};                                  \
        static const struct message_type type = {#name, sizeof(self), list, COUNT_OF(list) - 1}; \
        return &type;                                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#include "messages.def"

struct failure failure_from_error(const struct error *err)
{
    if (err == NULL) {
        return (struct failure){0};
    }
    return (struct failure){.code = err->code, .message = err->message, .detail = err->detail};
}

bool failure_check(const struct failure *failure, struct error *err)
{
    if (failure->code == 0) {
        return true;
    }
    error_set(err, error_kind_of(failure->code)->code, "%s", failure->message);
    return error_detail(err, failure->detail);
}
