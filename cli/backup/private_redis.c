#include "private_redis.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"
#include "up/daemons.h"
#include "up/paths.h"

#define AUTO_REPLY __attribute__((cleanup(reply_release))) redisReply

enum {
    ANSWER_TIMEOUT_S = 60,
    POLL_MS = 50,
};

static void reply_release(redisReply **reply)
{
    freeReplyObject(*reply);
}

redisContext *private_redis_open(const char *data_dir, struct error *err)
{
    AUTO_FREE char *folder = text_equal(data_dir, SYSTEM_DATA_DIR)
                                 ? text_copy(SYSTEM_REDIS_DIR)
                                 : text_format("%s/run", data_dir);
    AUTO_CLOSE int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        error_system(err, errno, "cannot open %s", folder);
        return NULL;
    }
    /* The real path may be too long for a socket's address. */
    AUTO_FREE char *path = text_format("/proc/self/fd/%d/" REDIS_SOCKET, fd);
    AUTO_REDIS *redis = redisConnectUnix(path);
    if (redis == NULL || redis->err != 0) {
        error_set(err, ERR_UNAVAILABLE, "cannot reach %s/" REDIS_SOCKET ": %s", folder,
                  redis != NULL ? redis->errstr : "out of memory");
        return NULL;
    }
    redisSetTimeout(redis, (struct timeval){.tv_sec = ANSWER_TIMEOUT_S});
    return TAKE(redis);
}

void private_redis_close(redisContext **redis)
{
    redisFree(TAKE(*redis));
}

static redisReply *ask(redisContext *redis, const char *command, struct error *err)
{
    AUTO_REPLY *reply = redisCommand(redis, command);
    if (reply == NULL) {
        error_set(err, ERR_DISCONNECTED, "lost Redis: %s", redis->errstr);
    } else if (reply->type == REDIS_REPLY_ERROR) {
        error_set(err, ERR_CONFLICT, "Redis refused %s: %s", command, reply->str);
        return NULL;
    }
    return TAKE(reply);
}

static bool order(redisContext *redis, const char *command, struct error *err)
{
    AUTO_REPLY *reply = ask(redis, command, err);
    return reply != NULL;
}

bool private_redis_hold(redisContext *redis, struct error *err)
{
    return order(redis, "SUBSCRIBE " CHANNEL_BACKUP, err);
}

bool private_redis_check_hold(redisContext *redis, struct error *err)
{
    return order(redis, "PING", err) || error_wrap(err, "blobs may have gone meanwhile");
}

bool private_redis_check_in_use(redisContext *redis, struct error *err)
{
    AUTO_REPLY *reply = ask(redis, "EXISTS " KEY_LEASE, err);
    return reply != NULL &&
           (reply->integer == 1 ||
            error_set(err, ERR_UNAVAILABLE,
                      "no broker is using this Redis, so it may not hold the cluster's records"));
}

/* Waits out a save or a rewrite of the log, and returns what Redis then reports. */
static redisReply *await_rest(redisContext *redis, struct error *err)
{
    while (true) {
        AUTO_REPLY *reply = ask(redis, "INFO persistence", err);
        if (reply == NULL || (strstr(reply->str, "rdb_bgsave_in_progress:1") == NULL &&
                              strstr(reply->str, "aof_rewrite_in_progress:1") == NULL)) {
            return TAKE(reply);
        }
        uv_sleep(POLL_MS);
    }
}

bool private_redis_save(redisContext *redis, struct error *err)
{
    AUTO_REPLY *before = await_rest(redis, err);
    if (before == NULL || !order(redis, "BGSAVE", err)) {
        return false;
    }
    AUTO_REPLY *after = await_rest(redis, err);
    return after != NULL && (strstr(after->str, "rdb_last_bgsave_status:ok") != NULL ||
                             error_set(err, ERR_UNAVAILABLE, "Redis could not save: see its log"));
}
