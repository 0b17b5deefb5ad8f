/* Loads records a page at a time, so that Redis and the lease's renewal go on meanwhile. */
#include "store.h"

#include "common/core/memory.h"
#include "common/core/text.h"

extern const char scan_script[];

struct scan {
    const char *set;
    const char *key_format;
    const struct message_type *type;
    void (*each)(const void *record);
    task_fn done;
};

static void read_page(struct scan *scan, const char *cursor);

static bool take_page(const struct scan *scan, const redisReply *page, struct error *err)
{
    for (size_t i = 1; i < page->elements; i++) {
        AUTO_FREE void *record = redis_decode(scan->type, page->element[i], err);
        if (record == NULL) {
            return false;
        }
        scan->each(record);
    }
    return true;
}

static void on_page(void *context, const redisReply *page, const struct error *err)
{
    AUTO_FREE struct scan *scan = context;
    struct error damage;
    if (err != NULL || !take_page(scan, page, &damage)) {
        store_fail(err != NULL ? err : &damage);
    } else if (text_equal(page->element[0]->str, "0")) {
        scan->done(NULL);
    } else {
        read_page(TAKE(scan), page->element[0]->str);
    }
}

static void read_page(struct scan *scan, const char *cursor)
{
    struct redis_command arguments = {0};
    redis_add(&arguments, scan->set);
    redis_add(&arguments, cursor);
    redis_add(&arguments, scan->key_format);
    redis_eval(store_redis(), scan_script, 1, &arguments, on_page, scan);
}

void store_scan(const char *set, const char *key_format, const struct message_type *type,
                void (*each)(const void *record), task_fn done)
{
    struct scan *scan = NEW(struct scan);
    *scan = (struct scan){set, key_format, type, each, done};
    read_page(scan, "0");
}
