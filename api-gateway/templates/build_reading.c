/* Reads builds and their logs from Redis, so that those who follow one cost the broker nothing. */
#include "cluster/cluster.h"
#include "cluster/records.h"
#include "common/core/text.h"
#include "common/redis/record_log.h"
#include "schemas/redis_keys.h"
#include "templates.h"

struct build_reader {
    struct request *request;
    const char *build_id;
    reply_fn done;
    uint64_t after;
    size_t limit;
    struct build_record *build;
};

static void on_entries(void *context, const redisReply *entries, const struct error *err)
{
    struct build_reader *reader = context;
    AUTO_FREE struct build_record *build = TAKE(reader->build);
    size_t count = err == NULL ? entries->elements : 0;
    AUTO_FREE struct build_line *lines = NEW_ARRAY(struct build_line, count);
    AUTO_FREE struct build_line **decoded = NEW_ARRAY(struct build_line *, count);
    struct error damage;
    for (size_t i = 0; i < count && err == NULL; i++) {
        uint64_t number = 0;
        decoded[i] = record_log_decode(build_line_type(), entries->element[i], &number, &damage);
        if (decoded[i] == NULL) {
            err = &damage;
        } else {
            lines[i] = *decoded[i];
        }
    }
    struct build_log_page page = {build, {lines, count}};
    reader->done(reader->request, err == NULL ? &page : NULL, err);
    for (size_t i = 0; i < count; i++) {
        free(decoded[i]);
    }
}

static void on_build(void *context, const void *build, const struct error *err)
{
    struct build_reader *reader = context;
    if (err != NULL) {
        reader->done(reader->request, NULL, err);
        return;
    }
    reader->build = MESSAGE_COPY(build_record, build);
    AUTO_FREE char *key = text_format(KEY_BUILD_LOG, reader->build->id);
    record_log_read(cluster.redis, key, reader->after, false, reader->limit, on_entries, reader);
}

struct build_reader *build_reader_new(struct request *request, const char *build_id, reply_fn done)
{
    struct build_reader *reader = REQUEST_NEW(request, struct build_reader);
    *reader = (struct build_reader){request, build_id, .done = done};
    return reader;
}

void build_reader_read(struct build_reader *reader, uint64_t after, size_t limit)
{
    reader->after = after;
    reader->limit = limit;
    build_get(reader->request->tenant, reader->build_id, on_build, reader);
}
