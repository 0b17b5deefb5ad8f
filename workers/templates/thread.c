#include "thread.h"

#include <pthread.h>
#include <uv.h>

#include "common/core/memory.h"

struct wait {
    TAILQ_ENTRY(wait) link;
    wait_fn begin;
    void *context;
    uv_sem_t ended;
    struct error *err;
    bool has_failed;
};

struct thread {
    work_fn work;
    const atomic_bool *stop;
    done_fn done;
    void *context;
    bool succeeded;
    struct error err;
    struct wait farewell;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, wait) queue = TAILQ_HEAD_INITIALIZER(queue);
static uv_async_t bell;
static _Thread_local const atomic_bool *stop_flag;

static struct wait *take_first(void)
{
    pthread_mutex_lock(&lock);
    struct wait *wait = TAILQ_FIRST(&queue);
    if (wait != NULL) {
        TAILQ_REMOVE(&queue, wait, link);
    }
    pthread_mutex_unlock(&lock);
    return wait;
}

static void on_bell(uv_async_t *handle)
{
    for (struct wait *wait = NULL; (wait = take_first()) != NULL;) {
        wait->begin(wait, wait->context);
    }
}

static void post(struct wait *wait)
{
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&queue, wait, link);
    pthread_mutex_unlock(&lock);
    uv_async_send(&bell);
}

bool thread_wait(wait_fn begin, void *context, struct error *err)
{
    if (stop_flag != NULL && atomic_load(stop_flag)) {
        return error_set(err, ERR_CANCELED, "it was stopped");
    }
    struct wait wait = {.begin = begin, .context = context, .err = err};
    uv_sem_init(&wait.ended, 0);
    post(&wait);
    uv_sem_wait(&wait.ended);
    uv_sem_destroy(&wait.ended);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): the loop has dequeued it. */
    return !wait.has_failed;
}

const atomic_bool *thread_stop_flag(void)
{
    return stop_flag;
}

void wait_end(void *wait, const struct error *err)
{
    struct wait *ending = wait;
    if (err != NULL) {
        *ending->err = *err;
        ending->has_failed = true;
    }
    uv_sem_post(&ending->ended);
}

void *wait_context(const struct wait *wait)
{
    return wait->context;
}

static void conclude(struct wait *wait, void *context)
{
    AUTO_FREE struct thread *thread = context;
    thread->done(thread->context, thread->succeeded ? NULL : &thread->err);
}

static void *run(void *context)
{
    struct thread *thread = context;
    stop_flag = thread->stop;
    thread->succeeded = thread->work(thread->context, &thread->err);
    post(&thread->farewell);
    return NULL;
}

void thread_run(work_fn work, const atomic_bool *stop, done_fn done, void *context)
{
    if (bell.loop == NULL) {
        uv_async_init(uv_default_loop(), &bell, on_bell);
    }
    struct thread *thread = NEW(struct thread);
    *thread = (struct thread){.work = work, .stop = stop, .done = done, .context = context};
    thread->farewell = (struct wait){.begin = conclude, .context = thread};
    pthread_t id = 0;
    int failure = pthread_create(&id, NULL, run, thread);
    if (failure == 0) {
        pthread_detach(id);
    } else {
        error_system(&thread->err, failure, "cannot start a thread");
        post(&thread->farewell);
    }
}
