#include "message.h"

#include <msgpack.h>
#include <string.h>

#include "message_list.h"
#include "text.h"

static int append(void *out, const char *data, size_t size)
{
    buffer_append(out, BYTES_OF(data, size));
    return 0;
}

static bool has_set_field(const struct message_type *type, const char *message);

static bool is_set(const struct message_field *field, const void *value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        return *(const bool *)value;
    case FIELD_UINT:
    case FIELD_INT:
        return *(const uint64_t *)value != 0;
    case FIELD_TEXT:
        return !text_is_empty(*(const char *const *)value);
    case FIELD_BYTES:
        return ((const struct bytes *)value)->size > 0;
    case FIELD_TEXTS:
    case FIELD_MANY:
        return message_list_read(value).count > 0;
    case FIELD_ONE:
        return has_set_field(field->type(), value);
    }
    return false;
}

static bool has_set_field(const struct message_type *type, const char *message)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (is_set(&type->fields[i], message + type->fields[i].offset)) {
            return true;
        }
    }
    return false;
}

static size_t count_set_fields(const struct message_type *type, const char *message)
{
    size_t count = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        count += is_set(&type->fields[i], message + type->fields[i].offset);
    }
    return count;
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, text == NULL ? 0 : strlen(text));
}

static void pack_message(msgpack_packer *packer, const struct message_type *type,
                         const char *message);

static void pack_list(msgpack_packer *packer, const struct message_field *field,
                      struct message_list list)
{
    msgpack_pack_array(packer, list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (field->kind == FIELD_TEXTS) {
            pack_text(packer, ((const char *const *)list.items)[i]);
        } else {
            pack_message(packer, field->type(), (const char *)list.items + i * field->type()->size);
        }
    }
}

static void pack_value(msgpack_packer *packer, const struct message_field *field, const void *value)
{
    switch (field->kind) {
    case FIELD_BOOL:
        msgpack_pack_true(packer);
        break;
    case FIELD_UINT:
        msgpack_pack_uint64(packer, *(const uint64_t *)value);
        break;
    case FIELD_INT:
        msgpack_pack_int64(packer, *(const int64_t *)value);
        break;
    case FIELD_TEXT:
        pack_text(packer, *(const char *const *)value);
        break;
    case FIELD_BYTES: {
        const struct bytes *bytes = value;
        msgpack_pack_bin_with_body(packer, bytes->data, bytes->size);
        break;
    }
    case FIELD_TEXTS:
    case FIELD_MANY:
        pack_list(packer, field, message_list_read(value));
        break;
    case FIELD_ONE:
        pack_message(packer, field->type(), value);
        break;
    }
}

static void pack_message(msgpack_packer *packer, const struct message_type *type,
                         const char *message)
{
    msgpack_pack_map(packer, count_set_fields(type, message));
    for (size_t i = 0; i < type->field_count; i++) {
        const struct message_field *field = &type->fields[i];
        if (is_set(field, message + field->offset)) {
            msgpack_pack_unsigned_int(packer, field->tag);
            pack_value(packer, field, message + field->offset);
        }
    }
}

void message_encode(const struct message_type *type, const void *message, struct buffer *out)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    if (message == NULL) {
        msgpack_pack_map(&packer, 0);
    } else {
        pack_message(&packer, type, message);
    }
}
