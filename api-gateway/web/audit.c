#include "audit.h"

#include "cluster/cluster.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "schemas/redis_keys.h"

enum {
    STATUS_FORBIDDEN = 403,
};

static void on_logged(void *context, const redisReply *reply, const struct error *err)
{
    if (err != NULL) {
        log_warn("an entry of the audit log is lost: %s", err->message);
    }
}

static void log_request(void *context)
{
    const struct request *request = context;
    if (request->exchange == NULL) {
        return;
    }
    const struct http_request *http = request->http;
    int status = http_status_of(request->exchange);
    bool only_read = text_equal(http->method, "GET") || text_equal(http->method, "HEAD");
    if (status != STATUS_FORBIDDEN && (only_read || request->refused)) {
        return;
    }
    char path[AUDIT_PATH_MAX + 1];
    text_store(path, sizeof(path), http->path);
    struct audit_entry entry = {
        .created_at = clock_unix_ms(),
        .key_id = request->key->id,
        .method = http->method,
        .path = path,
        .status = (uint64_t)status,
        .request_id = request->id,
        .client = http->peer,
        .made_id = request->made_id.text,
    };
    AUTO_FREE char *key = text_format(KEY_AUDIT, request->key->tenant);
    struct record_log_commands commands = record_log_append(key, audit_entry_type(), &entry);
    redis_send(cluster.redis, &commands.add, on_logged, NULL);
    redis_send(cluster.redis, &commands.prolong, NULL, NULL);
}

void audit_watch(struct request *request)
{
    request_defer(request, log_request, request);
}
