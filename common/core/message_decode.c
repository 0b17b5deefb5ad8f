/* Decoding has three steps. msgpack-c allocates from the counts that its input declares, so a first
 * walk checks, without allocating, that they are true. Then the unpacked tree is checked against
 * the table and read into a draft in msgpack's zone. The result is a copy of that draft. */
#include "message.h"

#include <msgpack.h>
#include <string.h>

#include "memory.h"
#include "message_list.h"

enum {
    /* Each costs 24 bytes once unpacked. */
    ELEMENTS_MAX = 512 * 1024,
    FIRST_SIZED_MARKER = 0xc4,
    LAST_SIZED_MARKER = 0xdf,
};

/* What follows a marker: a length of `width` bytes, `fixed` bytes, and for each unit of the length
 * either one byte or `children` elements. */
struct layout {
    uint8_t width;
    uint8_t fixed;
    uint8_t children;
};

static const struct layout sized_layouts[LAST_SIZED_MARKER - FIRST_SIZED_MARKER + 1] = {
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1},                                   /* array */
    {2, 0, 2}, {4, 0, 2},                                   /* map */
};

/* Steps over one element, apart from its children, which it adds to `awaited`. */
static bool skip_element(struct bytes *rest, uint64_t *awaited)
{
    uint8_t marker = rest->data[0];
    struct layout layout = {0};
    uint64_t length = 0;
    if ((marker & 0xe0) == 0x80) { /* fixmap or fixarray */
        layout.children = (marker & 0x10) != 0 ? 1 : 2;
        length = marker & 0x0f;
    } else if ((marker & 0xe0) == 0xa0) { /* fixstr */
        length = marker & 0x1f;
    } else if (marker >= FIRST_SIZED_MARKER && marker <= LAST_SIZED_MARKER) {
        layout = sized_layouts[marker - FIRST_SIZED_MARKER];
    }
    if (rest->size <= layout.width) {
        return false;
    }
    for (size_t i = 1; i <= layout.width; i++) {
        length = length << 8 | rest->data[i];
    }
    uint64_t size = 1 + layout.width + layout.fixed + (layout.children == 0 ? length : 0);
    if (size > rest->size) {
        return false;
    }
    *rest = bytes_after(*rest, size);
    *awaited += length * layout.children;
    return true;
}

static bool sizes_are_true(struct bytes rest)
{
    uint64_t awaited = 1;
    for (size_t seen = 0; awaited > 0; seen++) {
        if (awaited > rest.size || seen + awaited > ELEMENTS_MAX) {
            return false;
        }
        awaited--;
        if (!skip_element(&rest, &awaited)) {
            return false;
        }
    }
    return rest.size == 0;
}

struct reader {
    msgpack_zone *zone;
    struct error *err;
};

static void *zone_new(const struct reader *reader, size_t size)
{
    void *memory = msgpack_zone_malloc(reader->zone, size);
    if (memory == NULL) {
        abort();
    }
    return memset(memory, 0, size);
}

static bool expect(const struct reader *reader, bool holds, const char *name)
{
    return holds || error_set(reader->err, ERR_PROTOCOL, "`%s` is malformed", name);
}

static bool within(const struct reader *reader, const char *name, size_t size, size_t max)
{
    return size <= max || error_set(reader->err, ERR_TOO_LARGE,
                                    "`%s` has a length of %zu; the limit is %zu", name, size, max);
}

static bool read_text(const struct reader *reader, const struct message_field *field,
                      const msgpack_object *object, const char **text)
{
    const msgpack_object_str *string = &object->via.str;
    if (!expect(reader, object->type == MSGPACK_OBJECT_STR, field->name) ||
        !within(reader, field->name, string->size, field->max_size)) {
        return false;
    }
    if (string->size == 0) {
        return true;
    }
    *text = memcpy(zone_new(reader, string->size + 1), string->ptr, string->size);
    return expect(reader, strlen(*text) == string->size, field->name);
}

static bool read_message(const struct reader *reader, const struct message_type *type,
                         const msgpack_object *object, char *message);

static bool read_list(const struct reader *reader, const struct message_field *field,
                      const msgpack_object *object, void *value)
{
    const msgpack_object_array *array = &object->via.array;
    if (!expect(reader, object->type == MSGPACK_OBJECT_ARRAY, field->name) ||
        !within(reader, field->name, array->size, field->max_count)) {
        return false;
    }
    bool is_texts = field->kind == FIELD_TEXTS;
    size_t item_size = is_texts ? sizeof(char *) : field->type()->size;
    char *items = zone_new(reader, array->size * item_size);
    message_list_write(value, items, array->size);
    for (size_t i = 0; i < array->size; i++) {
        void *item = items + i * item_size;
        if (is_texts ? !read_text(reader, field, &array->ptr[i], item)
                     : !read_message(reader, field->type(), &array->ptr[i], item)) {
            return false;
        }
    }
    return true;
}

static bool is_int64(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_NEGATIVE_INTEGER ||
           (object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 <= INT64_MAX);
}

static bool read_value(const struct reader *reader, const struct message_field *field,
                       const msgpack_object *object, void *value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        *(bool *)value = object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean;
        return expect(reader, object->type == MSGPACK_OBJECT_BOOLEAN, field->name);
    case FIELD_UINT:
        *(uint64_t *)value = object->via.u64;
        return expect(reader, object->type == MSGPACK_OBJECT_POSITIVE_INTEGER, field->name);
    case FIELD_INT:
        *(int64_t *)value = object->via.i64;
        return expect(reader, is_int64(object), field->name);
    case FIELD_TEXT:
        return read_text(reader, field, object, value);
    case FIELD_BYTES:
        *(struct bytes *)value = BYTES_OF(object->via.bin.ptr, object->via.bin.size);
        return expect(reader, object->type == MSGPACK_OBJECT_BIN, field->name) &&
               within(reader, field->name, object->via.bin.size, field->max_size);
    case FIELD_TEXTS:
    case FIELD_MANY:
        return read_list(reader, field, object, value);
    case FIELD_ONE:
        return read_message(reader, field->type(), object, value);
    }
    return false;
}

static const struct message_field *find_field(const struct message_type *type, uint64_t tag)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (type->fields[i].tag == tag) {
            return &type->fields[i];
        }
    }
    return NULL;
}

static bool read_message(const struct reader *reader, const struct message_type *type,
                         const msgpack_object *object, char *message)
{
    if (!expect(reader, object->type == MSGPACK_OBJECT_MAP, type->name)) {
        return false;
    }
    for (size_t i = 0; i < object->via.map.size; i++) {
        const msgpack_object_kv *pair = &object->via.map.ptr[i];
        if (!expect(reader, pair->key.type == MSGPACK_OBJECT_POSITIVE_INTEGER, type->name)) {
            return false;
        }
        const struct message_field *field = find_field(type, pair->key.via.u64);
        if (field != NULL && !read_value(reader, field, &pair->val, message + field->offset)) {
            return false;
        }
    }
    return true;
}

void *message_decode(const struct message_type *type, struct bytes encoded, struct error *err)
{
    msgpack_zone zone __attribute__((cleanup(msgpack_zone_destroy)));
    if (!msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE)) {
        abort();
    }
    struct reader reader = {&zone, err};
    msgpack_object tree;
    bool unpacked = sizes_are_true(encoded) &&
                    msgpack_unpack((const char *)encoded.data, encoded.size, NULL, &zone, &tree) ==
                        MSGPACK_UNPACK_SUCCESS;
    if (!unpacked) {
        expect(&reader, false, type->name);
        return NULL;
    }
    char *draft = zone_new(&reader, type->size);
    return read_message(&reader, type, &tree, draft) ? message_copy(type, draft) : NULL;
}
