#include "agenda.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "store/store.h"

enum {
    POLL_MS = 250,
};

struct item {
    struct agenda *agenda;
    char id[ID_MAX + 1];
};

static void on_job(void *context, struct job *job)
{
    const struct item *item = context;
    item->agenda->handle(item->id, job);
}

static void on_due(void *context, const redisReply *reply, const struct error *err)
{
    struct agenda *agenda = context;
    if (err != NULL) {
        store_fail(err);
    }
    agenda->is_reading = false;
    agenda->has_backlog = reply->elements == agenda->at_once;
    for (size_t i = 0; i < reply->elements && map_count(&agenda->in_hand) < agenda->at_once; i++) {
        const char *id = reply->element[i]->str;
        if (map_get(&agenda->in_hand, id) == NULL) {
            struct item *item = NEW(struct item);
            item->agenda = agenda;
            text_store(item->id, sizeof(item->id), id);
            map_put(&agenda->in_hand, id, item);
            job_find(id, on_job, item);
        }
    }
}

static void read_due(void *context)
{
    struct agenda *agenda = context;
    if (agenda->is_reading) {
        return;
    }
    agenda->is_reading = true;
    struct redis_command command = {0};
    redis_add(&command, "ZRANGEBYSCORE");
    redis_add(&command, agenda->key);
    redis_add_number(&command, 0);
    redis_add_number(&command, clock_unix_ms());
    redis_add(&command, "LIMIT");
    redis_add_number(&command, 0);
    redis_add_number(&command, agenda->at_once);
    redis_send(store_redis(), &command, on_due, agenda);
}

void agenda_start(struct agenda *agenda)
{
    timer_repeat(timer_new(read_due, agenda), POLL_MS);
}

void agenda_add(const struct agenda *agenda, const char *id, uint64_t due_at)
{
    struct redis_command command = {0};
    redis_add(&command, "ZADD");
    redis_add(&command, agenda->key);
    redis_add_number(&command, due_at);
    redis_add(&command, id);
    store_write(&command);
}

/* Until now, a read could still have found it due. */
static void on_settled(void *context)
{
    AUTO_FREE struct item *item = context;
    map_remove(&item->agenda->in_hand, item->id);
    if (item->agenda->has_backlog) {
        read_due(item->agenda);
    }
}

void agenda_settle(struct agenda *agenda, const char *id, uint64_t again_at)
{
    if (again_at != 0) {
        agenda_add(agenda, id, again_at);
    } else {
        store_write_words("ZREM", agenda->key, id, NULL);
    }
    store_when_saved(on_settled, map_get(&agenda->in_hand, id));
}
