/* A copy takes one allocation, so the same walk runs twice: to measure, then to fill. */
#include "message.h"

#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#include "memory.h"
#include "message_list.h"
#include "text.h"

struct block {
    char *memory; /* zeroed; NULL while measuring */
    size_t used;
};

/* Copies `size` bytes, and leaves `zeros` more after them. Returns NULL while measuring. */
static void *place(struct block *block, const void *data, size_t size, size_t zeros)
{
    char *start = block->memory == NULL ? NULL : block->memory + block->used;
    block->used += roundup(size + zeros, alignof(uint64_t));
    if (start != NULL && size > 0) {
        memcpy(start, data, size);
    }
    return start;
}

static void place_text(struct block *block, const char *text, const char **destination)
{
    const char *copy = text_is_empty(text) ? "" : place(block, text, strlen(text), 1);
    if (destination != NULL) {
        *destination = copy;
    }
}

static void place_fields(struct block *block, const struct message_type *type, const char *source,
                         char *copy);

static void place_list(struct block *block, const struct message_field *field,
                       struct message_list list, void *destination)
{
    bool is_texts = field->kind == FIELD_TEXTS;
    size_t item_size = is_texts ? sizeof(char *) : field->type()->size;
    char *items = place(block, list.items, list.count * item_size, is_texts ? item_size : 0);
    for (size_t i = 0; i < list.count; i++) {
        const void *item = (const char *)list.items + i * item_size;
        void *item_copy = items == NULL ? NULL : items + i * item_size;
        if (is_texts) {
            place_text(block, *(const char *const *)item, item_copy);
        } else {
            place_fields(block, field->type(), item, item_copy);
        }
    }
    if (destination != NULL) {
        message_list_write(destination, items, list.count);
    }
}

/* `copy` already holds the struct itself. This gives it its own text, bytes and lists. */
static void place_fields(struct block *block, const struct message_type *type, const char *source,
                         char *copy)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const struct message_field *field = &type->fields[i];
        const void *value = source + field->offset;
        void *destination = copy == NULL ? NULL : copy + field->offset;
        if (field->kind == FIELD_TEXT) {
            place_text(block, *(const char *const *)value, destination);
        } else if (field->kind == FIELD_BYTES) {
            const struct bytes *bytes = value;
            const uint8_t *data = place(block, bytes->data, bytes->size, 0);
            if (destination != NULL) {
                ((struct bytes *)destination)->data = data;
            }
        } else if (field->kind == FIELD_ONE) {
            place_fields(block, field->type(), value, destination);
        } else if (field->kind == FIELD_TEXTS || field->kind == FIELD_MANY) {
            place_list(block, field, message_list_read(value), destination);
        }
    }
}

static void place_message(struct block *block, const struct message_type *type, const void *message)
{
    place_fields(block, type, message, place(block, message, type->size, 0));
}

void *message_copy(const struct message_type *type, const void *message)
{
    struct block measure = {0};
    place_message(&measure, type, message);
    struct block block = {.memory = memory_new(1, measure.used)};
    place_message(&block, type, message);
    return block.memory;
}
