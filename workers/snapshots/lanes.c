#include "lanes.h"

#include "common/core/memory.h"

struct chore {
    TAILQ_ENTRY(chore) link;
    struct queue *queue;
    work_fn work;
    done_fn done;
    void *context;
};

struct queue {
    TAILQ_HEAD(, chore) waiting;
    size_t free_threads;
};

static struct queue queues[LANE_COUNT] = {
    [LANE_FOREGROUND] = {TAILQ_HEAD_INITIALIZER(queues[LANE_FOREGROUND].waiting), 3},
    [LANE_BACKGROUND] = {TAILQ_HEAD_INITIALIZER(queues[LANE_BACKGROUND].waiting), 1},
    [LANE_REMOVAL] = {TAILQ_HEAD_INITIALIZER(queues[LANE_REMOVAL].waiting), 1},
};

static void advance(struct queue *queue);

static bool perform(void *context, struct error *err)
{
    const struct chore *chore = context;
    return chore->work(chore->context, err);
}

static void on_performed(void *context, const struct error *err)
{
    AUTO_FREE struct chore *chore = context;
    chore->queue->free_threads++;
    advance(chore->queue);
    chore->done(chore->context, err);
}

static void advance(struct queue *queue)
{
    struct chore *chore = TAILQ_FIRST(&queue->waiting);
    if (chore != NULL && queue->free_threads > 0) {
        TAILQ_REMOVE(&queue->waiting, chore, link);
        queue->free_threads--;
        work_run(perform, on_performed, chore);
    }
}

void lane_run(enum lane lane, work_fn work, done_fn done, void *context)
{
    struct chore *chore = NEW(struct chore);
    *chore = (struct chore){.queue = &queues[lane], .work = work, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&chore->queue->waiting, chore, link);
    advance(chore->queue);
}
