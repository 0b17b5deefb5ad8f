#include "aio.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <uv.h>

#include "common/core/log.h"

TAILQ_HEAD(aio_list, bus_aio);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct aio_list finished = TAILQ_HEAD_INITIALIZER(finished);

/* Not a uv_async_t: in libuv 1.44 the loop spins until the ringer, which it has just displaced from
 * the CPU, runs again. */
static int doorbell = -1;
static uv_poll_t doorbell_watch;

void bus_must(int result)
{
    if (result != 0) {
        log_error("NNG failed: %s", nng_strerror(result));
        abort();
    }
}

/* On one of NNG's threads. */
static void on_finished(void *context)
{
    struct bus_aio *aio = context;
    task_fn follow_up = aio->follow_up;
    aio->follow_up = NULL;
    if (follow_up != NULL && nng_aio_result(aio->nng) == 0) {
        follow_up(aio->context);
        return;
    }
    pthread_mutex_lock(&lock);
    bool is_first = TAILQ_EMPTY(&finished);
    TAILQ_INSERT_TAIL(&finished, aio, link);
    pthread_mutex_unlock(&lock);
    if (is_first) {
        eventfd_write(doorbell, 1);
    }
}

static void on_doorbell(uv_poll_t *watch, int status, int events)
{
    eventfd_t rings = 0;
    eventfd_read(doorbell, &rings);
    struct aio_list batch = TAILQ_HEAD_INITIALIZER(batch);
    pthread_mutex_lock(&lock);
    TAILQ_CONCAT(&batch, &finished, link);
    pthread_mutex_unlock(&lock);
    struct bus_aio *aio = NULL;
    TAILQ_FOREACH_SAFE(aio, &batch, link, next) {
        aio->done(aio->context);
    }
}

void bus_aio_init(struct bus_aio *aio, task_fn done, void *context)
{
    if (doorbell < 0) {
        doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (uv_poll_init(uv_default_loop(), &doorbell_watch, doorbell) != 0) {
            abort();
        }
        uv_poll_start(&doorbell_watch, UV_READABLE, on_doorbell);
    }
    aio->done = done;
    aio->context = context;
    bus_must(nng_aio_alloc(&aio->nng, on_finished, aio));
}

void bus_aio_free(struct bus_aio *aio)
{
    nng_aio_free(aio->nng);
}
