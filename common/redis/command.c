/* Building commands, and reading records. An argument is kept as its size and then its bytes. */
#include "redis.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/core/memory.h"
#include "common/core/text.h"

void redis_add_bytes(struct redis_command *command, struct bytes bytes)
{
    buffer_append(&command->encoded, BYTES_OF(&bytes.size, sizeof(bytes.size)));
    buffer_append(&command->encoded, bytes);
    command->count++;
}

void redis_add(struct redis_command *command, const char *text)
{
    redis_add_bytes(command, bytes_of_text(text));
}

void redis_addf(struct redis_command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    redis_add(command, text);
}

void redis_add_number(struct redis_command *command, uint64_t number)
{
    char digits[sizeof("18446744073709551615")];
    snprintf(digits, sizeof(digits), "%" PRIu64, number);
    redis_add(command, digits);
}

void redis_add_message(struct redis_command *command, const struct message_type *type,
                       const void *message)
{
    AUTO_BUFFER encoded = {0};
    message_encode(type, message, &encoded);
    redis_add_bytes(command, buffer_bytes(&encoded));
}

void redis_add_all(struct redis_command *command, struct redis_command *more)
{
    buffer_append(&command->encoded, buffer_bytes(&more->encoded));
    command->count += more->count;
    buffer_free(&more->encoded);
    more->count = 0;
}

void *redis_decode(const struct message_type *type, const redisReply *reply, struct error *err)
{
    if (reply->type == REDIS_REPLY_NIL) {
        error_set(err, ERR_NOT_FOUND, "there is no such record");
        return NULL;
    }
    struct bytes stored =
        reply->type == REDIS_REPLY_STRING ? BYTES_OF(reply->str, reply->len) : NO_BYTES;
    void *record = message_decode(type, stored, err);
    if (record == NULL) {
        error_set(err, ERR_INTERNAL, "a %s in Redis is damaged: %s", type->name, err->message);
    }
    return record;
}

struct read {
    const struct message_type *type;
    reply_fn done;
    void *context;
};

static void on_read(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct read *read = context;
    if (err != NULL) {
        read->done(read->context, NULL, err);
        return;
    }
    struct error bad_record;
    AUTO_FREE void *record = redis_decode(read->type, reply, &bad_record);
    read->done(read->context, record, record == NULL ? &bad_record : NULL);
}

void redis_get(struct redis *redis, const struct message_type *type, reply_fn done, void *context,
               const char *key_format, ...)
{
    va_list arguments;
    va_start(arguments, key_format);
    AUTO_FREE char *key = text_vformat(key_format, arguments);
    va_end(arguments);

    struct read *read = NEW(struct read);
    *read = (struct read){type, done, context};
    struct redis_command command = {0};
    redis_add(&command, "GET");
    redis_add(&command, key);
    redis_send(redis, &command, on_read, read);
}
