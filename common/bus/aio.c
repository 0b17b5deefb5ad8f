#include "aio.h"

#include <pthread.h>
#include <stdlib.h>
#include <uv.h>

#include "common/core/log.h"

TAILQ_HEAD(aio_list, bus_aio);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct aio_list finished = TAILQ_HEAD_INITIALIZER(finished);
static uv_async_t doorbell;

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
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&finished, aio, link);
    pthread_mutex_unlock(&lock);
    uv_async_send(&doorbell);
}

static void on_doorbell(uv_async_t *handle)
{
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
    if (doorbell.loop == NULL) {
        uv_async_init(uv_default_loop(), &doorbell, on_doorbell);
    }
    aio->done = done;
    aio->context = context;
    bus_must(nng_aio_alloc(&aio->nng, on_finished, aio));
}

void bus_aio_free(struct bus_aio *aio)
{
    nng_aio_free(aio->nng);
}
