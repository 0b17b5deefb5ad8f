#include "cluster.h"

#include "common/bus/threads.h"
#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/settings.h"

enum {
    ANSWER_TIMEOUT_MS = 4000,
    /* Long enough for a standby broker to take over. */
    PATIENCE_MS = 10000,
    REPEAT_DELAY_MS = 100,
};

struct cluster cluster;

struct broker_call {
    enum call call;
    void *request;
    uint64_t wait_ms;
    uint64_t give_up_at; /* 0 until an attempt has failed */
    bool may_have_run;
    struct timer *timer;
    reply_fn done;
    void *context;
};

bool cluster_connect(struct error *err)
{
    if (text_is_empty(settings.brokers)) {
        return error_set(err, ERR_INVALID, "--brokers is required");
    }
    cluster.redis = redis_open(settings.redis, err);
    if (cluster.redis == NULL) {
        return false;
    }
    bus_batch_wakeups();
    cluster.broker = bus_client_open(settings.brokers, err);
    return cluster.broker != NULL;
}

static bool is_worth_repeating(const struct error *err)
{
    return error_outcome_unknown(err) || err->code == ERR_NOT_LEADER ||
           err->code == ERR_UNAVAILABLE;
}

static void finish(struct broker_call *call, const void *reply, const struct error *err)
{
    call->done(call->context, reply, err);
    timer_free(call->timer);
    free(call->request);
    free(call);
}

static void attempt(void *context);

static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct broker_call *call = context;
    if (err == NULL || !is_worth_repeating(err)) {
        finish(call, reply, err);
        return;
    }
    call->may_have_run |= error_outcome_unknown(err);
    if (call->timer == NULL) {
        call->timer = timer_new(attempt, call);
        call->give_up_at = clock_steady_ms() + PATIENCE_MS;
    }
    if (clock_steady_ms() < call->give_up_at) {
        timer_start(call->timer, REPEAT_DELAY_MS);
        return;
    }
    struct error failure;
    error_set(&failure, call->may_have_run ? ERR_TIMEOUT : ERR_UNAVAILABLE, "no broker answers: %s",
              err->message);
    finish(call, NULL, &failure);
}

static void attempt(void *context)
{
    struct broker_call *call = context;
    bus_call(cluster.broker, call->call, call->request, call->wait_ms + ANSWER_TIMEOUT_MS,
             on_answer, call);
}

void cluster_call(enum call call, const void *request, uint64_t wait_ms, reply_fn done,
                  void *context)
{
    struct broker_call *pending = NEW(struct broker_call);
    *pending = (struct broker_call){
        .call = call,
        .request = message_copy(call_kind_of(call)->request(), request),
        .wait_ms = wait_ms,
        .done = done,
        .context = context,
    };
    attempt(pending);
}

void cluster_operate(const struct operate_request *request, reply_fn done, void *context)
{
    cluster_call(CALL_OPERATE, request, request->wait_ms, done, context);
}

bool operation_is_finished(const struct operation_record *operation)
{
    return operation->state != OPERATION_QUEUED && operation->state != OPERATION_RUNNING;
}
