#include "exposures.h"

#include "cluster/cluster.h"
#include "common/core/memory.h"
#include "schemas/redis_keys.h"

enum {
    CHANGE_RETENTION_MS = 24 * 60 * 60 * 1000, /* as long as an idempotency key */
};

extern const char exposure_put_lua[];

struct completion {
    reply_fn done;
    void *context;
};

static struct completion *completion_new(reply_fn done, void *context)
{
    struct completion *completion = NEW(struct completion);
    *completion = (struct completion){done, context};
    return completion;
}

static void on_record(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct completion *completion = context;
    struct error failure;
    AUTO_FREE struct port_exposure *exposure = NULL;
    if (err == NULL) {
        exposure = redis_decode(port_exposure_type(), reply, &failure);
        err = exposure == NULL ? &failure : NULL;
    }
    completion->done(completion->context, exposure, err);
}

void exposure_get(const char *sandbox_id, uint16_t port, reply_fn done, void *context)
{
    struct redis_command command = {0};
    redis_add(&command, "HGET");
    redis_addf(&command, KEY_PORTS, sandbox_id);
    redis_add_number(&command, port);
    redis_send(cluster.redis, &command, on_record, completion_new(done, context));
}

static int compare_ports(const void *left, const void *right)
{
    return (int)((const struct port_exposure *)left)->port -
           (int)((const struct port_exposure *)right)->port;
}

static void on_records(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct completion *completion = context;
    if (err != NULL) {
        completion->done(completion->context, NULL, err);
        return;
    }
    AUTO_FREE struct port_exposure *items = NEW_ARRAY(struct port_exposure, reply->elements);
    for (size_t i = 0; i < reply->elements; i++) {
        struct error failure;
        AUTO_FREE struct port_exposure *exposure =
            redis_decode(port_exposure_type(), reply->element[i], &failure);
        if (exposure == NULL) {
            completion->done(completion->context, NULL, &failure);
            return;
        }
        items[i] = *exposure;
    }
    qsort(items, reply->elements, sizeof(*items), compare_ports);
    completion->done(completion->context, &(struct port_exposures){{items, reply->elements}}, NULL);
}

void exposure_list(const char *sandbox_id, reply_fn done, void *context)
{
    struct redis_command command = {0};
    redis_add(&command, "HVALS");
    redis_addf(&command, KEY_PORTS, sandbox_id);
    redis_send(cluster.redis, &command, on_records, completion_new(done, context));
}

static void on_put(void *context, const redisReply *reply, const struct error *err)
{
    struct error refusal;
    if (err == NULL && reply->type == REDIS_REPLY_NIL) {
        error_set(&refusal, ERR_NO_SANDBOX, "the sandbox has been deleted");
        err = &refusal;
    } else if (err == NULL && reply->type == REDIS_REPLY_INTEGER) {
        error_set(&refusal, ERR_QUOTA, "a sandbox can have %d port exposures", PORT_EXPOSURES_MAX);
        err = &refusal;
    }
    on_record(context, reply, err);
}

void exposure_put(const char *sandbox_id, const struct port_exposure *exposure,
                  const char *change_id, reply_fn done, void *context)
{
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_SANDBOX, sandbox_id);
    redis_addf(&arguments, KEY_PORTS, sandbox_id);
    redis_addf(&arguments, KEY_PORT_CHANGE, change_id);
    size_t key_count = arguments.count;
    redis_add_number(&arguments, exposure->port);
    redis_add_message(&arguments, port_exposure_type(), exposure);
    redis_add_number(&arguments, PORT_EXPOSURES_MAX);
    redis_add_number(&arguments, change_id[0] == '\0' ? 0 : CHANGE_RETENTION_MS);
    redis_eval(cluster.redis, exposure_put_lua, key_count, &arguments, on_put,
               completion_new(done, context));
}
