#include "rate_limit.h"

#include <inttypes.h>

#include "cluster/cluster.h"
#include "schemas/redis_keys.h"

extern const char rate_limit_lua[];

static void on_counted(void *context, const redisReply *reply, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
    } else if (reply->integer == 0) {
        request_refuse(request, ERR_RATE_LIMITED,
                       "the tenant's limit is %" PRIu64 " requests a second",
                       request->key->requests_per_second);
    } else {
        request->next(request);
    }
}

void with_rate_limit(struct request *request, step_fn next)
{
    /* An operator must always be able to lift the limit. */
    if (request->key->requests_per_second == 0 || request->key->role == ROLE_OPERATOR) {
        next(request);
        return;
    }
    struct redis_command arguments = {0};
    redis_addf(&arguments, KEY_RATE, request->tenant);
    redis_add_number(&arguments, request->key->requests_per_second);
    request->next = next;
    redis_eval(cluster.redis, rate_limit_lua, 1, &arguments, on_counted, request);
}
