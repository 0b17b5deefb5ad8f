/* The connection's life. hiredis has no deadlines and does not reconnect, so one timer does both.
 * A connection counts as made while the server has loaded its data and says that it is a master. */
#include "redis.h"

#include <openssl/sha.h>
#include <string.h>

#include "adapter.h"
#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "fitness.h"
#include "location.h"

enum {
    TICK_MS = 100,
    CONNECT_WAIT_TICKS = 10,
    CHECK_TICKS = 10,
    SILENCE_TICKS = 40,
    WARNING_TICKS = 20,
};

struct request {
    TAILQ_ENTRY(request) link;
    struct redis *redis;
    const char *script;
    bool brings_script; /* whole, and not by its digest */
    struct redis_command command;
    uint64_t queued_tick;
    redis_fn done;
    void *context;
};

struct redis {
    struct redis_location location;
    bool locating;
    bool has_replicas;
    bool has_warned_of_eviction;
    bool must_move; /* the server will not do, so find the master again */
    redisAsyncContext *connection;
    bool ready;
    struct map script_digests; /* of the scripts sent on this connection, by address */
    TAILQ_HEAD(, request) waiting;
    struct timer *timer;
    uint64_t tick;
    uint64_t heard_tick;
    uint64_t ready_tick;
    char trouble[ERROR_MESSAGE_MAX + 1];
};

static void finish(struct request *request, const redisReply *reply, const struct error *err)
{
    if (request->done != NULL) {
        request->done(request->context, reply, err);
    }
    buffer_free(&request->command.encoded);
    free(request);
}

static void forget_scripts(struct redis *redis)
{
    MAP_FOREACH(char, digest, &redis->script_digests) {
        free(digest);
    }
    map_clear(&redis->script_digests);
}

static enum error_code code_of_refusal(const char *refusal)
{
    static const struct {
        const char *prefix;
        enum error_code code;
    } codes[] = {
        {"OOM", ERR_NO_CAPACITY},        {"BUSY ", ERR_UNAVAILABLE},
        {"LOADING", ERR_UNAVAILABLE},    {"MISCONF", ERR_UNAVAILABLE},
        {"NOREPLICAS", ERR_UNAVAILABLE}, {"NOSCRIPT", ERR_UNAVAILABLE},
        {"READONLY", ERR_UNAVAILABLE},   {"MASTERDOWN", ERR_UNAVAILABLE},
        {"UNBLOCKED", ERR_UNAVAILABLE},
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (text_after(refusal, codes[i].prefix) != NULL) {
            return codes[i].code;
        }
    }
    return ERR_INTERNAL;
}

static void on_reply(redisAsyncContext *connection, void *raw_reply, void *context)
{
    struct request *request = context;
    struct redis *redis = request->redis;
    const redisReply *reply = raw_reply;
    struct error err;
    if (reply == NULL) {
        redis->ready = false;
        error_set(&err, ERR_DISCONNECTED, "the connection to Redis was lost");
        finish(request, NULL, &err);
        return;
    }
    redis->heard_tick = redis->tick;
    if (reply->type != REDIS_REPLY_ERROR) {
        finish(request, reply, NULL);
        return;
    }
    /* Redis can refuse a script before it has read it, and then does not keep it. */
    if (request->brings_script || text_after(reply->str, "NOSCRIPT") != NULL) {
        forget_scripts(redis);
    }
    redis->must_move |= text_after(reply->str, "READONLY") != NULL;
    error_set(&err, code_of_refusal(reply->str), "Redis refused: %s", reply->str);
    finish(request, NULL, &err);
}

/* A script travels whole once on each connection. Sending it only after a NOSCRIPT would let
 * later commands overtake it. */
static void name_script(struct redis *redis, const char *script, const char *words[2])
{
    AUTO_FREE char *key = text_format("%p", (const void *)script);
    const char *digest = map_get(&redis->script_digests, key);
    words[0] = digest == NULL ? "EVAL" : "EVALSHA";
    words[1] = digest == NULL ? script : digest;
    if (digest == NULL) {
        uint8_t raw[SHA_DIGEST_LENGTH];
        AUTO_BUFFER hex = {0};
        hex_encode(BYTES_OF(SHA1((const uint8_t *)script, strlen(script), raw), sizeof(raw)), &hex);
        map_put(&redis->script_digests, key, text_copy(buffer_text(&hex)));
    }
}

static bool transmit(struct request *request)
{
    size_t first = request->script == NULL ? 0 : 2;
    size_t count = first + request->command.count;
    AUTO_FREE const char **words = NEW_ARRAY(const char *, count);
    AUTO_FREE size_t *sizes = NEW_ARRAY(size_t, count);
    if (request->script != NULL) {
        name_script(request->redis, request->script, words);
        request->brings_script = words[1] == request->script;
        sizes[0] = strlen(words[0]);
        sizes[1] = strlen(words[1]);
    }
    const char *next = (const char *)request->command.encoded.data;
    for (size_t i = first; i < count; i++) {
        memcpy(&sizes[i], next, sizeof(size_t));
        words[i] = next + sizeof(size_t);
        next = words[i] + sizes[i];
    }
    if (redisAsyncCommandArgv(request->redis->connection, on_reply, request, (int)count, words,
                              sizes) != REDIS_OK) {
        return false;
    }
    buffer_free(&request->command.encoded);
    return true;
}

static void submit(struct redis *redis, const char *script, struct redis_command *command,
                   redis_fn done, void *context)
{
    struct request *request = NEW(struct request);
    *request = (struct request){
        .redis = redis,
        .script = script,
        .command = *command,
        .queued_tick = redis->tick,
        .done = done,
        .context = context,
    };
    *command = (struct redis_command){0};
    if (!redis->ready || !transmit(request)) {
        TAILQ_INSERT_TAIL(&redis->waiting, request, link);
    }
}

void redis_send(struct redis *redis, struct redis_command *command, redis_fn done, void *context)
{
    submit(redis, NULL, command, done, context);
}

void redis_eval(struct redis *redis, const char *script, size_t key_count,
                struct redis_command *arguments, redis_fn done, void *context)
{
    struct redis_command command = {0};
    redis_add_number(&command, key_count);
    redis_add_all(&command, arguments);
    submit(redis, script, &command, done, context);
}

/* hiredis frees the connection after this. */
static void on_lost(const redisAsyncContext *connection, int status)
{
    struct redis *redis = connection->data;
    if (connection->err != 0) {
        text_store(redis->trouble, sizeof(redis->trouble), connection->errstr);
    }
    redis->connection = NULL;
    redis->ready = false;
}

static void on_connected(const redisAsyncContext *connection, int status)
{
    if (status != REDIS_OK) {
        on_lost(connection, status);
    }
}

/* It hangs up at the next tick, since hiredis is still at work on the connection. */
static void give_up(struct redis *redis, const char *trouble)
{
    text_store(redis->trouble, sizeof(redis->trouble), trouble);
    redis->must_move = true;
}

/* Whether the reply is a good one. If not, the connection is given up. */
static bool is_accepted(struct redis *redis, const redisReply *reply)
{
    if (reply == NULL || redis->must_move) {
        return false;
    }
    redis->heard_tick = redis->tick;
    if (reply->type == REDIS_REPLY_ERROR) {
        give_up(redis, reply->str);
    }
    return !redis->must_move;
}

static void on_greeted(redisAsyncContext *connection, void *reply, void *context)
{
    is_accepted(context, reply);
}

/* A user who may not ask is taken to have a fit server. */
static void on_info(redisAsyncContext *connection, void *raw_reply, void *context)
{
    struct redis *redis = context;
    const redisReply *reply = raw_reply;
    if (reply == NULL || reply->type != REDIS_REPLY_STRING) {
        return;
    }
    struct error err;
    if (!redis_fitness_check(reply->str, &err)) {
        give_up(redis, err.message);
        return;
    }
    AUTO_FREE char *policy = redis_fitness_eviction(reply->str);
    if (policy != NULL && !redis->has_warned_of_eviction) {
        log_warn("Redis's maxmemory-policy is %s, so it loses records when it is full: set it to "
                 "noeviction",
                 policy);
    }
    redis->has_warned_of_eviction = policy != NULL;
}

/* A master answers ["master", offset, [replica...]]. */
static void on_role(redisAsyncContext *connection, void *raw_reply, void *context)
{
    struct redis *redis = context;
    const redisReply *reply = raw_reply;
    if (!is_accepted(redis, reply)) {
        return;
    }
    if (reply->elements < 3 || !text_equal(reply->element[0]->str, "master")) {
        give_up(redis, "it is not a master");
        return;
    }
    redis->has_replicas = reply->element[2]->elements > 0;
    redis->ready = true;
    struct request *request = NULL;
    while ((request = TAILQ_FIRST(&redis->waiting)) != NULL && transmit(request)) {
        TAILQ_REMOVE(&redis->waiting, request, link);
    }
}

static void on_located(void *context, const struct error *err)
{
    struct redis *redis = context;
    redis->locating = false;
    if (err != NULL) {
        text_store(redis->trouble, sizeof(redis->trouble), err->message);
        return;
    }
    const struct redis_server *master = &redis->location.master;
    redisAsyncContext *connection = master->port == 0
                                        ? redisAsyncConnectUnix(master->host)
                                        : redisAsyncConnect(master->host, master->port);
    if (connection == NULL) {
        abort();
    }
    if (connection->err != 0) {
        text_store(redis->trouble, sizeof(redis->trouble), connection->errstr);
        redisAsyncFree(connection);
        return;
    }
    connection->data = redis;
    redis->connection = connection;
    redis->heard_tick = redis->tick;
    redis->must_move = false;
    forget_scripts(redis);
    redis_adapter_attach(connection);
    redisAsyncSetConnectCallback(connection, on_connected);
    redisAsyncSetDisconnectCallback(connection, on_lost);
    const char *words[3];
    int count = redis_location_login(&redis->location, words);
    if (count > 0) {
        redisAsyncCommandArgv(connection, on_greeted, redis, count, words, NULL);
    }
    redisAsyncCommand(connection, on_greeted, redis, "PING"); /* refused while it loads */
    redisAsyncCommand(connection, on_info, redis, "INFO");
    redisAsyncCommand(connection, on_role, redis, "ROLE");
}

static bool locate(void *context, struct error *err)
{
    return redis_location_find(&((struct redis *)context)->location, err);
}

static void connect_soon(struct redis *redis)
{
    if (!redis->locating) {
        redis->locating = true;
        work_run(locate, on_located, redis);
    }
}

static void hang_up(struct redis *redis)
{
    redis->ready = false;
    redisAsyncFree(TAKE(redis->connection));
}

static void expire_waiting(struct redis *redis)
{
    struct request *request = NULL;
    TAILQ_FOREACH_SAFE(request, &redis->waiting, link, next) {
        if (redis->tick - request->queued_tick < CONNECT_WAIT_TICKS) {
            break;
        }
        TAILQ_REMOVE(&redis->waiting, request, link);
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "cannot reach Redis: %s", redis->trouble);
        finish(request, NULL, &err);
    }
}

static void on_tick(void *context)
{
    struct redis *redis = context;
    redis->tick++;
    if (redis->connection == NULL) {
        connect_soon(redis);
    } else if (redis->must_move) {
        hang_up(redis);
    } else if (redis->tick - redis->heard_tick > SILENCE_TICKS) {
        text_store(redis->trouble, sizeof(redis->trouble), "it stopped answering");
        hang_up(redis);
    } else if (redis->tick % CHECK_TICKS == 0) {
        redisAsyncCommand(redis->connection, on_role, redis, "ROLE");
    }
    if (redis->ready) {
        redis->ready_tick = redis->tick;
    } else if (redis->tick - redis->ready_tick == WARNING_TICKS) {
        log_warn("cannot reach Redis: %s", redis->trouble);
    }
    expire_waiting(redis);
}

struct redis *redis_open(const char *url, struct error *err)
{
    AUTO_FREE struct redis *redis = NEW(struct redis);
    if (!redis_location_parse(url, &redis->location, err)) {
        return NULL;
    }
    TAILQ_INIT(&redis->waiting);
    redis->timer = timer_new(on_tick, redis);
    timer_repeat(redis->timer, TICK_MS);
    text_store(redis->trouble, sizeof(redis->trouble), "it has not answered yet");
    connect_soon(redis);
    return TAKE(redis);
}

bool redis_is_connected(const struct redis *redis)
{
    return redis->ready;
}

bool redis_has_replicas(const struct redis *redis)
{
    return redis->has_replicas;
}
