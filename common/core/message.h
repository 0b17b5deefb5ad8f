/* The one codec, driven by the tables in schemas/messages.def.
 *
 * A decoded or copied message is a single allocation that holds all it points to: free() it.
 * A message to encode is any struct of its type, and may borrow its text and lists. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "buffer.h"
#include "error.h"

struct texts {
    const char *const *items; /* once decoded or copied, followed by NULL, like an argv */
    size_t count;
};

enum field_kind {
    FIELD_BOOL,
    FIELD_UINT,
    FIELD_INT,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_TEXTS,
    FIELD_ONE,
    FIELD_MANY,
};

typedef const struct message_type *(*message_type_fn)(void);

struct message_field {
    enum field_kind kind;
    unsigned tag;
    const char *name;
    size_t offset;
    size_t max_count;
    size_t max_size;
    message_type_fn type;
};

struct message_type {
    const char *name;
    size_t size;
    const struct message_field *fields;
    size_t field_count;
};

/* Appends to `out`. A NULL message is an empty one. Limits are the decoder's to check. */
void message_encode(const struct message_type *type, const void *message, struct buffer *out);

/* Safe on hostile bytes. Fails with ERR_TOO_LARGE past a field's limit, else ERR_PROTOCOL. */
void *message_decode(const struct message_type *type, struct bytes encoded, struct error *err);

__attribute__((returns_nonnull)) void *message_copy(const struct message_type *type,
                                                    const void *message);

/* Typed forms: MESSAGE_DECODE(command, bytes, err) is a `struct command *`. */
#define MESSAGE_ENCODE(name, message, out) \
    message_encode(name##_type(), (const struct name *){message}, out)
#define MESSAGE_DECODE(name, encoded, err) \
    ((struct name *)message_decode(name##_type(), encoded, err))
#define MESSAGE_COPY(name, message) \
    ((struct name *)message_copy(name##_type(), (const struct name *){message}))

/* How a completion hands over a message, which is borrowed, and NULL on failure. */
typedef void (*reply_fn)(void *context, const void *reply, const struct error *err);
