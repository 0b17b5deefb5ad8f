/* A spare is restored, then warmed, then waits. A request takes the first spare to finish either
 * step, so a VM that someone is waiting for is never warmed. */
#include "pool.h"

#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    BACKOFF_FIRST_MS = 250,
    BACKOFF_DOUBLINGS_MAX = 7,
    /* After this many failures in a row, the saved boot itself is suspect. */
    FAILURES_PER_BOOT = 4,
};

struct spare {
    TAILQ_ENTRY(spare) link;
    struct pool *pool; /* NULL once evicted */
    size_t *stage;     /* the pool's counter that it is in */
    struct vm *vm;
    /* Copied, since the pool may move on to another boot. */
    char *boot_name;
    char *default_user;
};

struct pool *pool_new(const struct shape *shape)
{
    struct pool *pool = NEW(struct pool);
    pool->shape = MESSAGE_COPY(shape, shape);
    pool->used_at_ms = clock_steady_ms();
    TAILQ_INIT(&pool->requests);
    TAILQ_INIT(&pool->spares);
    return pool;
}

void pool_free(struct pool *pool)
{
    boot_release(pool->boot);
    free(pool->shape);
    free(pool);
}

int64_t pool_surplus(const struct pool *pool)
{
    return (int64_t)(pool->restoring + pool->warming + pool->warm) - (int64_t)pool->waiting;
}

/* ---- Requests ---- */

void pool_enqueue(struct pool *pool, struct pool_request *request)
{
    request->pool = pool;
    TAILQ_INSERT_TAIL(&pool->requests, request, link);
    pool->waiting++;
    pool->used_at_ms = clock_steady_ms();
}

void pool_dequeue(struct pool_request *request)
{
    struct pool *pool = TAKE(request->pool);
    TAILQ_REMOVE(&pool->requests, request, link);
    pool->waiting--;
}

static void answer_first(struct pool *pool, const struct pool_grant *grant, const struct error *err)
{
    struct pool_request *request = TAILQ_FIRST(&pool->requests);
    pool_dequeue(request);
    request->done(request->context, grant, err);
}

static void note_failure(struct pool *pool, const struct error *err)
{
    log_warn("%s", err->message);
    pool->last_failure = *err;
    pool->retry_at_ms = clock_steady_ms() +
                        ((uint64_t)BACKOFF_FIRST_MS << MIN(pool->failures, BACKOFF_DOUBLINGS_MAX));
    pool->failures++;
}

/* ---- The boot ---- */

static void on_boot(void *context, struct boot *boot, const struct error *err)
{
    struct pool *pool = context;
    pool->booting = NULL;
    pool->boot = boot;
    pool->bootable = boot != NULL;
    if (err != NULL) {
        note_failure(pool, err);
        while (pool->waiting > 0) {
            answer_first(pool, NULL, err);
        }
    }
    pools_review();
}

void pool_boot(struct pool *pool)
{
    pool->booting = boot_acquire(pool->shape, on_boot, pool);
}

/* ---- Spares ---- */

static void enter_stage(struct spare *spare, size_t *stage)
{
    if (spare->stage != NULL) {
        (*spare->stage)--;
    }
    if (stage != NULL) {
        (*stage)++;
    }
    spare->stage = stage;
    pools_review();
}

static void leave_pool(struct spare *spare)
{
    struct pool *pool = TAKE(spare->pool);
    TAILQ_REMOVE(&pool->spares, spare, link);
    enter_stage(spare, NULL);
}

static void spare_free(struct spare *spare)
{
    free(spare->boot_name);
    free(spare->default_user);
    free(spare);
}

static void hand_over(struct spare *spare)
{
    struct pool *pool = spare->pool;
    struct pool_grant grant = {
        .vm = spare->vm,
        .was_warm = spare->stage == &pool->warm,
        .boot_name = spare->boot_name,
        .default_user = spare->default_user,
    };
    leave_pool(spare);
    answer_first(pool, &grant, NULL);
    spare_free(spare);
}

void pool_serve(struct pool *pool)
{
    struct spare *spare = NULL;
    TAILQ_FOREACH_SAFE(spare, &pool->spares, link, next) {
        if (pool->waiting == 0) {
            return;
        }
        if (spare->stage == &pool->warm) {
            hand_over(spare);
        }
    }
}

void pool_evict(struct pool *pool)
{
    struct spare *spare = TAILQ_LAST(&pool->spares, spare_list);
    leave_pool(spare);
    vm_end(spare->vm, END_DELETED, &(struct error){.code = ERR_CANCELED});
}

/* Letting the boot go has it checked before its next use, so one more try is worth while. */
static void suspect_boot(struct pool *pool)
{
    if (pool->boot != NULL && pool->failures % FAILURES_PER_BOOT == 0) {
        boot_condemn(TAKE(pool->boot));
    }
    boot_release(TAKE(pool->boot));
}

static void retry_or_refuse(struct pool *pool, const struct error *err)
{
    if (pool_surplus(pool) < 0) {
        struct pool_request *request = TAILQ_FIRST(&pool->requests);
        if (request->retried) {
            answer_first(pool, NULL, err);
        } else {
            request->retried = true;
        }
    }
}

static void on_spare_end(void *context, enum end_reason reason, const struct error *why)
{
    struct spare *spare = context;
    struct pool *pool = spare->pool;
    if (pool != NULL) {
        bool was_warm = spare->stage == &pool->warm;
        struct error err;
        error_set(&err, ERR_INTERNAL, "%s: %s", was_warm ? "a warm VM died" : "cannot restore a VM",
                  why->message);
        leave_pool(spare);
        note_failure(pool, &err);
        /* A full disk is not the boot's fault, and would have no room for another. */
        if (!was_warm && why->code != ERR_DISK_FULL) {
            suspect_boot(pool);
        }
        if (!was_warm) {
            retry_or_refuse(pool, &err);
        }
    }
    vm_free(spare->vm);
    spare_free(spare);
}

static void on_warmed(void *context)
{
    struct spare *spare = context;
    spare->pool->failures = 0;
    if (spare->pool->waiting > 0) {
        hand_over(spare);
    } else {
        enter_stage(spare, &spare->pool->warm);
    }
}

static void on_restored(void *context)
{
    struct spare *spare = context;
    if (spare->pool->waiting > 0) {
        spare->pool->failures = 0;
        hand_over(spare);
    } else {
        enter_stage(spare, &spare->pool->warming);
        vm_call(spare->vm, METHOD_WARM_UP, &(struct nothing){}, on_warmed);
    }
}

void pool_restore(struct pool *pool)
{
    struct spare *spare = NEW(struct spare);
    spare->pool = pool;
    spare->boot_name = text_copy(boot_name(pool->boot));
    spare->default_user = text_copy(boot_default_user(pool->boot));
    spare->vm = vm_start(boot_restore_spec(pool->boot), on_restored, on_spare_end, spare);
    TAILQ_INSERT_TAIL(&pool->spares, spare, link);
    enter_stage(spare, &pool->restoring);
}
