/* The codec, over every table of schemas/messages.def: the bus's and the guest's messages, and the
 * stored records. Two bytes pick the table. The rest is decoded as it is, and is also the source of
 * a well-formed message, which reaches every field as random bytes seldom would. */
#include <msgpack.h>

#include "common/core/message_list.h"
#include "fuzz.h"
#include "schemas/messages.h"

enum {
    ITEMS_MAX = 3,
};

static const message_type_fn types[] = {
#define MESSAGE(name, fields) name##_type,
#include "schemas/messages.def"
};

static void check_text(const struct message_field *field, const char *text)
{
    assert(text != NULL && strlen(text) <= field->max_size);
}

/* What the users of a decoded message rely on. */
static void check_limits(const struct message_type *type, const char *message)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct message_field *field = &type->fields[i];
        const void *value = message + field->offset;
        if (field->kind == FIELD_TEXT) {
            check_text(field, *(const char *const *)value);
        } else if (field->kind == FIELD_BYTES) {
            assert(((const struct bytes *)value)->size <= field->max_size);
        } else if (field->kind == FIELD_ONE) {
            check_limits(field->type(), value);
        } else if (field->kind == FIELD_TEXTS) {
            const struct texts *texts = value;
            assert(texts->count <= field->max_count && texts->items[texts->count] == NULL);
            for (size_t j = 0; j < texts->count; j++) {
                check_text(field, texts->items[j]);
            }
        } else if (field->kind == FIELD_MANY) {
            struct message_list list = message_list_read(value);
            assert(list.count <= field->max_count);
            for (size_t j = 0; j < list.count; j++) {
                check_limits(field->type(), (const char *)list.items + j * field->type()->size);
            }
        }
    }
}

/* Returns whether it decodes. If so, it is appended to `canonical`, as we would encode it. */
static bool reencode(const struct message_type *type, struct bytes encoded,
                     struct buffer *canonical)
{
    struct error err;
    AUTO_FREE void *message = message_decode(type, encoded, &err);
    if (message == NULL) {
        assert(err.code == ERR_PROTOCOL || err.code == ERR_TOO_LARGE);
        return false;
    }
    check_limits(type, message);
    AUTO_FREE void *copy = message_copy(type, message);
    free(TAKE(message)); /* the copy must not lean on it */
    message_encode(type, copy, canonical);
    return true;
}

static void check_stable(const struct message_type *type, struct bytes canonical)
{
    AUTO_BUFFER again = {0};
    bool decodes = reencode(type, canonical, &again);
    assert(decodes && same_bytes(buffer_bytes(&again), canonical));
}

static void *make_zeroed(msgpack_zone *zone, size_t size)
{
    return memset(msgpack_zone_malloc(zone, roundup(size + 1, sizeof(uint64_t))), 0, size);
}

static const char *make_text(const struct message_field *field, struct bytes *source,
                             msgpack_zone *zone)
{
    struct bytes taken = take_bytes(source, take_byte(source) % 8);
    size_t size = MIN(taken.size, field->max_size / ITEMS_MAX);
    return memcpy(make_zeroed(zone, size + 1), taken.data, size);
}

static void fill(const struct message_type *type, char *message, struct bytes *source,
                 msgpack_zone *zone);

static void fill_list(const struct message_field *field, void *value, struct bytes *source,
                      msgpack_zone *zone)
{
    size_t count = take_byte(source) % (MIN(field->max_count, ITEMS_MAX) + 1);
    size_t size = field->kind == FIELD_TEXTS ? sizeof(char *) : field->type()->size;
    char *items = make_zeroed(zone, count * size);
    for (size_t i = 0; i < count; i++) {
        if (field->kind == FIELD_TEXTS) {
            ((const char **)items)[i] = make_text(field, source, zone);
        } else {
            fill(field->type(), items + i * size, source, zone);
        }
    }
    message_list_write(value, items, count);
}

static void fill(const struct message_type *type, char *message, struct bytes *source,
                 msgpack_zone *zone)
{
    for (size_t i = 0; i < type->field_count && source->size > 0; i++) {
        const struct message_field *field = &type->fields[i];
        void *value = message + field->offset;
        switch (field->kind) {
        case FIELD_BOOL:
            *(bool *)value = take_byte(source) % 2 != 0;
            break;
        case FIELD_UINT:
        case FIELD_INT:
            *(uint64_t *)value = take_number(source, take_byte(source) % (sizeof(uint64_t) + 1));
            break;
        case FIELD_TEXT:
            *(const char **)value = make_text(field, source, zone);
            break;
        case FIELD_BYTES:
            *(struct bytes *)value = bytes_of_text(make_text(field, source, zone));
            break;
        case FIELD_TEXTS:
        case FIELD_MANY:
            fill_list(field, value, source, zone);
            break;
        case FIELD_ONE:
            fill(field->type(), value, source, zone);
            break;
        }
    }
}

void fuzz_one(struct bytes input)
{
    const struct message_type *type = types[take_number(&input, 2) % COUNT_OF(types)]();
    AUTO_BUFFER canonical = {0};
    if (reencode(type, input, &canonical)) {
        check_stable(type, buffer_bytes(&canonical));
    }

    msgpack_zone *zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    char *message = make_zeroed(zone, type->size);
    fill(type, message, &input, zone);
    AUTO_BUFFER made = {0};
    message_encode(type, message, &made);
    msgpack_zone_free(zone);
    check_stable(type, buffer_bytes(&made));
}
