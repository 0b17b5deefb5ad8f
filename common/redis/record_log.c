/* An entry's id is 0-NUMBER, which makes Redis count instead of reading its clock. */
#include "record_log.h"

#include <inttypes.h>

#include "common/core/text.h"

struct record_log_commands record_log_append(const char *key, const struct message_type *type,
                                             const void *record)
{
    struct record_log_commands commands = {0};
    redis_add(&commands.add, "XADD");
    redis_add(&commands.add, key);
    redis_add(&commands.add, "MAXLEN");
    redis_add(&commands.add, "~");
    redis_add_number(&commands.add, RECORD_LOG_LENGTH);
    redis_add(&commands.add, "0-*");
    redis_add(&commands.add, "record");
    redis_add_message(&commands.add, type, record);

    redis_add(&commands.prolong, "EXPIRE");
    redis_add(&commands.prolong, key);
    redis_add_number(&commands.prolong, RECORD_LOG_KEEP_DAYS * 24 * 60 * 60);
    return commands;
}

void record_log_read(struct redis *redis, const char *key, uint64_t after, bool newest_first,
                     size_t limit, redis_fn done, void *context)
{
    struct redis_command command = {0};
    redis_add(&command, newest_first ? "XREVRANGE" : "XRANGE");
    redis_add(&command, key);
    if (after == 0) {
        redis_add(&command, newest_first ? "+" : "-");
    } else {
        redis_addf(&command, "(0-%" PRIu64, after);
    }
    redis_add(&command, newest_first ? "-" : "+");
    redis_add(&command, "COUNT");
    redis_add_number(&command, limit);
    redis_send(redis, &command, done, context);
}

void *record_log_decode(const struct message_type *type, const redisReply *entry, uint64_t *number,
                        struct error *err)
{
    const redisReply *fields = entry->element[1];
    if (!text_to_number(text_after(entry->element[0]->str, "0-"), UINT64_MAX, number) ||
        fields->elements < 2) {
        error_set(err, ERR_INTERNAL, "an entry of a log in Redis is damaged");
        return NULL;
    }
    return redis_decode(type, fields->element[1], err);
}
