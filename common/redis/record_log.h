/* A bounded log of records in a Redis stream. Entries are numbered from 1. */
#pragma once

#include "redis.h"

enum {
    RECORD_LOG_LENGTH = 100000,
    /* From the last entry. A log that expires begins again at 1. */
    RECORD_LOG_KEEP_DAYS = 90,
};

/* Send both, in this order. */
struct record_log_commands {
    struct redis_command add;
    struct redis_command prolong;
};

struct record_log_commands record_log_append(const char *key, const struct message_type *type,
                                             const void *record);

/* Reads up to `limit` entries with numbers above `after`, or newest first, below it. With `after`
 * 0 it starts at that end. The reply's elements are for record_log_decode. */
void record_log_read(struct redis *redis, const char *key, uint64_t after, bool newest_first,
                     size_t limit, redis_fn done, void *context);

/* The entry's record, for free(). */
void *record_log_decode(const struct message_type *type, const redisReply *entry, uint64_t *number,
                        struct error *err);
