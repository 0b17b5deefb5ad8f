#include "key_watch.h"

#include "cluster/cluster.h"
#include "schemas/redis_keys.h"

enum {
    RECHECK_MS = 5000,
};

/* It outlives its request for as long as Redis owes it an answer. */
struct watch {
    struct request *request; /* NULL once that has ended */
    struct digest hash;
    struct timer *timer;
    bool is_asking;
};

/* A stream does not need Redis, so it outlasts an outage. */
static void on_key(void *context, const void *key, const struct error *err)
{
    struct watch *watch = context;
    watch->is_asking = false;
    if (watch->request == NULL) {
        free(watch);
    } else if (err == NULL || err->code != ERR_NOT_FOUND) {
        timer_start(watch->timer, RECHECK_MS);
    } else if (watch->request->exchange != NULL) {
        http_dismiss(watch->request->exchange);
    }
}

static void recheck(void *context)
{
    struct watch *watch = context;
    watch->is_asking = true;
    redis_get(cluster.redis, api_key_type(), on_key, watch, KEY_API_KEY, watch->hash.hex);
}

static void release(void *context)
{
    struct watch *watch = context;
    timer_free(watch->timer);
    watch->request = NULL;
    if (!watch->is_asking) {
        free(watch);
    }
}

void key_watch(struct request *request, const struct digest *hash)
{
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){.request = request, .hash = *hash, .timer = timer_new(recheck, watch)};
    timer_start(watch->timer, RECHECK_MS);
    request_defer(request, release, watch);
}
