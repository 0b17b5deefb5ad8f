#include "control.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/host/courier.h"
#include "sandbox.h"

static int listener;
static struct watch *listening;
static struct courier *worker;

/* An answer, and what it borrows. */
struct outcome {
    struct egress_answer answer;
    struct stand_in stand_ins[STAND_INS_CARRIED_MAX];
    struct egress_log_page *log;
};

static bool obey(const struct egress_order *order, struct parcel *parcel, struct outcome *outcome,
                 struct error *err)
{
    if (order->verb == EGRESS_ATTACH) {
        if (parcel->fd_count != ATTACHED_COUNT) {
            return error_set(err, ERR_NO_CAPACITY, "the egress gateway got %zu of %d descriptors",
                             parcel->fd_count, ATTACHED_COUNT);
        }
        return sandbox_attach(order, parcel->fds, err);
    }
    const char *id = order->sandbox_id[0] != '\0' ? order->sandbox_id : order->query.sandbox_id;
    struct sandbox *sandbox = sandbox_find(id, err);
    if (sandbox == NULL) {
        return order->verb == EGRESS_DETACH;
    }
    switch (order->verb) {
    case EGRESS_UPDATE:
        return sandbox_update(sandbox, &order->binding, err);
    case EGRESS_DETACH:
        sandbox_detach(sandbox);
        return true;
    case EGRESS_READ_LOG:
        outcome->log = journal_read_log(&sandbox->journal, &order->query);
        outcome->answer.log = *outcome->log;
        outcome->answer.log.counters = sandbox->counters;
        return true;
    case EGRESS_STAND_INS:
        outcome->answer.stand_ins.items = outcome->stand_ins;
        outcome->answer.stand_ins.count = stand_ins_export(&sandbox->stand_ins, outcome->stand_ins);
        return true;
    default:
        return error_set(err, ERR_UNSUPPORTED, "the egress gateway is too old for that order");
    }
}

static void on_parcel(void *context, struct parcel *parcel)
{
    struct error err;
    struct outcome outcome = {0};
    AUTO_FREE struct egress_order *order = MESSAGE_DECODE(egress_order, parcel->encoded, &err);
    if (order == NULL || !obey(order, parcel, &outcome, &err)) {
        outcome.answer.failure = failure_from_error(&err);
    }
    courier_send(worker, egress_answer_type(), &outcome.answer, NULL, 0);
    free(outcome.log);
}

static void on_broken(void *context, const struct error *err)
{
    log_info("the worker has gone, and no connection is accepted until it is back");
    courier_close(TAKE(worker));
    sandboxes_lose_worker();
}

static void on_connection(void *context, int events)
{
    static const struct courier_handler handler = {on_parcel, on_broken};
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        return;
    }
    if (worker != NULL) {
        on_broken(NULL, NULL);
    }
    worker = courier_new(fd, &handler, NULL);
}

bool control_listen(const char *path, struct error *err)
{
    listener = courier_listen(path, err);
    if (listener < 0) {
        return false;
    }
    listening = watch_new(listener, on_connection, NULL);
    watch_set(listening, WATCH_READ);
    return true;
}
