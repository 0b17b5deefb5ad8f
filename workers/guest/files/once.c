#include "once.h"

#include <pthread.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "entry.h"

enum {
    REMEMBERED_MAX = 8192,
};

struct change {
    bool under_way;
    char id[ID_MAX + 1];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;
static struct map changes; /* by id, oldest first */

static void forget_oldest(void)
{
    MAP_FOREACH(struct change, change, &changes) {
        if (!change->under_way) {
            free(map_remove(&changes, change->id));
            return;
        }
    }
}

/* NULL if the change has been made already. */
static struct change *claim(const char *id)
{
    pthread_mutex_lock(&lock);
    const struct change *earlier = NULL;
    while ((earlier = map_get(&changes, id)) != NULL && earlier->under_way) {
        pthread_cond_wait(&settled, &lock);
    }
    struct change *change = NULL;
    if (earlier == NULL) {
        if (map_count(&changes) >= REMEMBERED_MAX) {
            forget_oldest();
        }
        change = NEW(struct change);
        change->under_way = true;
        text_store(change->id, sizeof(change->id), id);
        map_put(&changes, id, change);
    }
    pthread_mutex_unlock(&lock);
    return change;
}

static void settle(struct change *change, bool succeeded)
{
    pthread_mutex_lock(&lock);
    change->under_way = false;
    if (!succeeded) {
        free(map_remove(&changes, change->id));
    }
    pthread_cond_broadcast(&settled);
    pthread_mutex_unlock(&lock);
}

static bool change_unless_made(const struct job *job, const char *id, change_fn change,
                               struct error *err)
{
    if (text_is_empty(id)) {
        return change(job, err);
    }
    struct change *claimed = claim(id);
    if (claimed == NULL) {
        return true;
    }
    bool succeeded = change(job, err);
    settle(claimed, succeeded);
    return succeeded;
}

bool once_change(struct job *job, const char *id, change_fn change, const char *path,
                 struct error *err)
{
    if (!change_unless_made(job, id, change, err)) {
        return false;
    }
    if (!entry_reply(job, path, err)) {
        /* The change stands, though the file has gone since. */
        outbox_add(&job->parts, PART_REPLY, file_entry_type(), &(struct file_entry){.path = path});
        job->finished = true;
    }
    return true;
}
