#include "removal.h"

#include "common/blob/store.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/redis_keys.h"
#include "store.h"

typedef void (*remove_fn)(const char *name, done_fn done, void *context);

struct removal {
    remove_fn remove;
    char *name;
    done_fn done;
    void *context;
};

static void on_subscribers(void *context, const redisReply *reply, const struct error *err)
{
    AUTO_FREE struct removal *removal = context;
    AUTO_FREE char *name = removal->name;
    struct error held;
    if (err == NULL && reply->elements == 2 && reply->element[1]->integer > 0) {
        error_set(&held, ERR_BUSY, "a backup is being made, so it is removed later");
        err = &held;
    }
    if (err != NULL) {
        removal->done(removal->context, err);
    } else {
        removal->remove(name, removal->done, removal->context);
    }
}

static void ask(void *removal)
{
    struct redis_command command = {0};
    redis_add(&command, "PUBSUB");
    redis_add(&command, "NUMSUB");
    redis_add(&command, CHANNEL_BACKUP);
    redis_send(store_redis(), &command, on_subscribers, removal);
}

static void begin(remove_fn remove, const char *name, done_fn done, void *context)
{
    struct removal *removal = NEW(struct removal);
    *removal = (struct removal){remove, text_copy(name), done, context};
    store_when_saved(ask, removal);
}

void removal_of_object(const char *key, done_fn done, void *context)
{
    begin(blob_remove, key, done, context);
}

void removal_of_prefix(const char *prefix, done_fn done, void *context)
{
    begin(blob_remove_all, prefix, done, context);
}
