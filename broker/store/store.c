#include "store.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/host/settings.h"
#include "schemas/redis_keys.h"

enum {
    LEASE_MS = 3000,
    RENEW_MS = 500,
    STANDBY_POLL_MS = 200,
    REPLICATION_WAIT_MS = 2000,
};

extern const char acquire_script[];
extern const char commit_script[];

struct waiter {
    TAILQ_ENTRY(waiter) link;
    task_fn done;
    void *context;
};

struct batch {
    struct redis_command arguments;
    TAILQ_HEAD(, waiter) waiters;
};

static struct {
    struct store_options options;
    struct redis *redis;
    char *name;
    uint64_t epoch;
    bool is_first_leader;
    uint64_t batch_count;
    char *cluster_id;
    struct timer *timer;
    char last_refusal[ERROR_MESSAGE_MAX + 1];
    struct batch *open_batch;
    struct task commit;
    bool committing;
    bool is_full;
} store;

struct redis *store_redis(void)
{
    return store.redis;
}

uint64_t store_epoch(void)
{
    return store.epoch;
}

bool store_is_first_leader(void)
{
    return store.is_first_leader;
}

const char *store_cluster_id(void)
{
    return store.cluster_id;
}

_Noreturn void store_fail(const struct error *err)
{
    store.options.on_deposed(err);
    abort();
}

/* ---- Batches ---- */

static void commit(void *context);

static void on_saved(struct batch *batch)
{
    store.committing = false;
    if (store.open_batch != NULL) {
        task_defer(&store.commit, commit, NULL);
    }
    struct waiter *waiter = NULL;
    TAILQ_FOREACH_SAFE(waiter, &batch->waiters, link, next) {
        waiter->done(waiter->context);
        free(waiter);
    }
    free(batch);
}

static void on_replicated(void *context, const redisReply *reply, const struct error *err)
{
    struct error behind;
    if (err == NULL && reply->integer == 0) {
        error_set(&behind, ERR_UNAVAILABLE, "none of Redis's replicas confirmed a write in time");
        err = &behind;
    }
    if (err != NULL) {
        store_fail(err);
    }
    on_saved(context);
}

/* Sentinel promotes the replica that has the most, so one confirmation is enough. */
static void on_committed(void *context, const redisReply *reply, const struct error *err)
{
    struct batch *batch = context;
    if (err != NULL) {
        store_fail(err);
    }
    if (TAILQ_EMPTY(&batch->waiters) || !redis_has_replicas(store.redis)) {
        on_saved(batch);
        return;
    }
    struct redis_command command = {0};
    redis_add(&command, "WAIT");
    redis_add_number(&command, 1);
    redis_add_number(&command, REPLICATION_WAIT_MS);
    redis_send(store.redis, &command, on_replicated, batch);
}

/* One at a time, so that under load the batches grow instead of queueing. */
static void commit(void *context)
{
    if (!store.committing) {
        store.committing = true;
        struct batch *batch = TAKE(store.open_batch);
        redis_eval(store.redis, commit_script, 1, &batch->arguments, on_committed, batch);
    }
}

static struct batch *open_batch(void)
{
    if (store.open_batch == NULL) {
        store.open_batch = NEW(struct batch);
        TAILQ_INIT(&store.open_batch->waiters);
        redis_add(&store.open_batch->arguments, KEY_CLUSTER);
        redis_add_number(&store.open_batch->arguments, store.epoch);
        redis_add_number(&store.open_batch->arguments, store.batch_count++);
        task_defer(&store.commit, commit, NULL);
    }
    return store.open_batch;
}

void store_write(struct redis_command *command)
{
    redis_add_number(&open_batch()->arguments, command->count);
    redis_add_all(&open_batch()->arguments, command);
}

void store_write_words(const char *verb, ...)
{
    struct redis_command command = {0};
    va_list words;
    va_start(words, verb);
    for (const char *word = verb; word != NULL; word = va_arg(words, const char *)) {
        redis_add(&command, word);
    }
    va_end(words);
    store_write(&command);
}

void store_put(const struct message_type *type, const void *record, uint64_t keep_ms,
               const char *key_format, ...)
{
    va_list arguments;
    va_start(arguments, key_format);
    AUTO_FREE char *key = text_vformat(key_format, arguments);
    va_end(arguments);

    struct redis_command command = {0};
    redis_add(&command, "SET");
    redis_add(&command, key);
    redis_add_message(&command, type, record);
    if (keep_ms > 0) {
        redis_add(&command, "PX");
        redis_add_number(&command, keep_ms);
    }
    store_write(&command);
}

void store_when_saved(task_fn done, void *context)
{
    struct waiter *waiter = NEW(struct waiter);
    waiter->done = done;
    waiter->context = context;
    struct batch *batch = open_batch();
    TAILQ_INSERT_TAIL(&batch->waiters, waiter, link);
}

/* ---- Room ---- */

static void on_probed(void *context, const redisReply *reply, const struct error *err)
{
    bool is_full = err != NULL && err->code == ERR_NO_CAPACITY;
    if (is_full && !store.is_full) {
        log_warn(
            "Redis is at its maxmemory: new sandboxes, snapshots, jobs and builds are refused");
    } else if (!is_full && store.is_full) {
        log_info("Redis has room again");
    }
    store.is_full = is_full;
}

/* Batches pass Redis's limit, so this asks with a write that cannot: it sets a key only if that
 * exists, which this one never does. */
static void probe_room(void)
{
    struct redis_command command = {0};
    redis_add(&command, "SET");
    redis_add(&command, KEY_CLUSTER ":absent");
    redis_add(&command, "");
    redis_add(&command, "XX");
    redis_send(store.redis, &command, on_probed, NULL);
}

bool store_check_room(struct error *err)
{
    return !store.is_full ||
           error_set(err, ERR_NO_CAPACITY,
                     "Redis is at its maxmemory: delete something, or raise that limit");
}

/* ---- The lease ---- */

/* The epoch is what fences. The lease only tells the others when to try. */
static void renew(void)
{
    struct redis_command command = {0};
    redis_add(&command, "PSETEX");
    redis_add(&command, KEY_LEASE);
    redis_add_number(&command, LEASE_MS);
    redis_add(&command, store.name);
    store_write(&command);
}

static void on_acquired(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL || reply->type != REDIS_REPLY_ARRAY) {
        const char *refusal = err != NULL ? err->message : "another broker leads";
        if (!text_equal(refusal, store.last_refusal)) {
            log_write(err != NULL ? LOG_LEVEL_WARN : LOG_LEVEL_INFO, "standing by: %s", refusal);
            text_store(store.last_refusal, sizeof(store.last_refusal), refusal);
        }
        timer_start(store.timer, STANDBY_POLL_MS);
        return;
    }
    store.epoch = (uint64_t)reply->element[0]->integer;
    store.cluster_id = text_copy(reply->element[1]->str);
    store.is_first_leader = reply->element[2]->integer == 0;
    timer_repeat(store.timer, RENEW_MS);
    renew(); /* so that the epoch reaches a replica before it is used */
    store_when_saved(store.options.on_elected, NULL);
}

static void on_lease_timer(void *context)
{
    if (store.epoch != 0) {
        renew();
        probe_room();
        return;
    }
    struct redis_command arguments = {0};
    redis_add(&arguments, KEY_LEASE);
    redis_add(&arguments, KEY_CLUSTER);
    redis_add(&arguments, store.name);
    redis_add_number(&arguments, LEASE_MS);
    redis_add_number(&arguments, REDIS_FORMAT);
    redis_add(&arguments, id_new("cls_").text);
    redis_eval(store.redis, acquire_script, 2, &arguments, on_acquired, NULL);
}

/* Names the place where this broker listens. No two live brokers share it, so a restarted one
 * knows that the lease under its name is no one else's. */
static char *own_name(void)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    struct stat network = {0};
    struct stat folder = {0};
    stat("/proc/self/ns/net", &network);
    stat(".", &folder);
    return text_format("%s %s (network %lu, folder %lu)", host, settings.gateway_listen,
                       network.st_ino, folder.st_ino);
}

bool store_open(const struct store_options *options, struct error *err)
{
    store.redis = redis_open(settings.redis, err);
    if (store.redis == NULL) {
        return false;
    }
    store.options = *options;
    store.name = own_name();
    store.timer = timer_new(on_lease_timer, NULL);
    timer_start(store.timer, 0);
    return true;
}
