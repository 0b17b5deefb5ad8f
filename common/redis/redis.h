/* One connection to Redis that reconnects by itself. Commands run, and complete, in order.
 *
 * A command waits up to a second for a connection, then fails with ERR_UNAVAILABLE. One that was
 * sent and got no reply fails with ERR_DISCONNECTED. An error reply is a failure too. */
#pragma once

#include <hiredis/hiredis.h>

#include "common/core/message.h"

struct redis;

/* `reply` is borrowed, and NULL on failure. */
typedef void (*redis_fn)(void *context, const redisReply *reply, const struct error *err);

/* location.h lists the forms of `url`. The result lives as long as the process. */
struct redis *redis_open(const char *url, struct error *err);

bool redis_is_connected(const struct redis *redis);

/* As of at most a second ago. */
bool redis_has_replicas(const struct redis *redis);

/* A command's arguments, which are copied as they are added. Starts zeroed. */
struct redis_command {
    struct buffer encoded;
    size_t count;
};

void redis_add(struct redis_command *command, const char *text);
PRINTF_LIKE(2) void redis_addf(struct redis_command *command, const char *format, ...);
void redis_add_number(struct redis_command *command, uint64_t number);
void redis_add_bytes(struct redis_command *command, struct bytes bytes);
void redis_add_message(struct redis_command *command, const struct message_type *type,
                       const void *message);
/* Moves all of `more` to the end of `command`. */
void redis_add_all(struct redis_command *command, struct redis_command *more);

/* Sends the command and empties it. `done` may be NULL. */
void redis_send(struct redis *redis, struct redis_command *command, redis_fn done, void *context);

/* Likewise runs a Lua script, embedded with warren_embed. The first `key_count` arguments are its
 * KEYS, and the rest its ARGV. */
void redis_eval(struct redis *redis, const char *script, size_t key_count,
                struct redis_command *arguments, redis_fn done, void *context);

/* Reads the record under a key. A missing one is ERR_NOT_FOUND. */
PRINTF_LIKE(5)
void redis_get(struct redis *redis, const struct message_type *type, reply_fn done, void *context,
               const char *key_format, ...);

/* The record in a reply, for free(). A nil reply is ERR_NOT_FOUND. */
void *redis_decode(const struct message_type *type, const redisReply *reply, struct error *err);
