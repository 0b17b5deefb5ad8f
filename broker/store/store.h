/* The broker's way into Redis.
 *
 * The active broker decides from memory, and writes through. All the writes of one turn of the loop
 * form a batch, which Redis applies whole, in order, and only under the current epoch. If a batch
 * fails, memory and Redis may differ, so the broker starts afresh: a callback here sees no error.
 */
#pragma once

#include "common/bus/bus.h"
#include "common/core/loop.h"
#include "common/redis/redis.h"

struct store_options {
    /* This broker now holds the lease. */
    task_fn on_elected;
    /* It has lost the lease or Redis, and must forget all that it knows. This does not return. */
    void (*on_deposed)(const struct error *err);
};

/* Stands by until the lease is free. */
bool store_open(const struct store_options *options, struct error *err);

/* For reads. They see every batch whose callbacks have run. */
struct redis *store_redis(void);

uint64_t store_epoch(void);
const char *store_cluster_id(void);

/* For whoever takes on new work. Fails while Redis is at its memory limit, as of half a second ago.
 * Writes go through all the same, so that what exists can be finished and deleted. */
bool store_check_room(struct error *err);

/* Whether Redis holds nothing that an earlier broker wrote. */
bool store_is_first_leader(void);

/* Adds a command to the batch, and empties it. */
void store_write(struct redis_command *command);

/* The same, for one whose arguments are all text. The list ends in NULL. */
__attribute__((sentinel)) void store_write_words(const char *verb, ...);

/* SET of a record, which expires after `keep_ms` unless that is 0. */
PRINTF_LIKE(4)
void store_put(const struct message_type *type, const void *record, uint64_t keep_ms,
               const char *key_format, ...);

/* SET of the record under `id`, which the set then lists for store_scan; and the reverse. */
void store_put_listed(const char *set, const char *key_format, const char *id,
                      const struct message_type *type, const void *record);
void store_erase_listed(const char *set, const char *key_format, const char *id);

/* Runs `done` once all writes so far are in Redis, and in a replica if it has any. Callbacks run in
 * order. */
void store_when_saved(task_fn done, void *context);

/* Answers a call then, with a copy of `reply`. */
void store_answer(struct bus_exchange *exchange, const struct message_type *type,
                  const void *reply);

/* Calls `each` for every record that the set lists, perhaps twice, and then `done`. */
void store_scan(const char *set, const char *key_format, const struct message_type *type,
                void (*each)(const void *record), task_fn done);

/* Gives the leadership up after a failure to read what a leader must know. */
_Noreturn void store_fail(const struct error *err);
