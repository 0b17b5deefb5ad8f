/* The Redis of a data directory, through its socket. These block. */
#pragma once

#include <hiredis/hiredis.h>

#include "common/core/error.h"

#define AUTO_REDIS __attribute__((cleanup(private_redis_close))) redisContext

redisContext *private_redis_open(const char *data_dir, struct error *err);
void private_redis_close(redisContext **redis);

/* Keeps brokers from removing blobs for as long as this connection lasts. It is then good for
 * nothing but private_redis_check_hold. */
bool private_redis_hold(redisContext *redis, struct error *err);
bool private_redis_check_hold(redisContext *redis, struct error *err);

/* Fails unless a broker is using this Redis. */
bool private_redis_check_in_use(redisContext *redis, struct error *err);

/* Has it write dump.rdb, as of an instant during this call. */
bool private_redis_save(redisContext *redis, struct error *err);
