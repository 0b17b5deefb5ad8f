#include "link.h"

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/host/courier.h"
#include "common/host/settings.h"

enum {
    REDIAL_MS = 50,
    /* Silence for this long, with an order unanswered, ends the link. */
    ANSWER_TIMEOUT_MS = 20000,
};

struct call {
    TAILQ_ENTRY(call) link;
    reply_fn done;
    void *context;
};

static struct {
    enum egress_link_state state;
    struct courier *courier;
    TAILQ_HEAD(, call) calls;
    struct timer *redial;
    struct timer *silence;
    task_fn on_change;
} egress = {.calls = TAILQ_HEAD_INITIALIZER(egress.calls)};

enum egress_link_state egress_link_state(void)
{
    return egress.state;
}

static void complete_first(const struct egress_answer *answer, const struct error *err)
{
    AUTO_FREE struct call *call = TAILQ_FIRST(&egress.calls);
    TAILQ_REMOVE(&egress.calls, call, link);
    if (call->done != NULL) {
        call->done(call->context, answer, err);
    }
}

static void on_broken(void *context, const struct error *cause)
{
    struct error err;
    error_set(&err, ERR_DISCONNECTED, "the link to warren-egress has ended: %s", cause->message);
    log_warn("%s", err.message);
    courier_close(TAKE(egress.courier));
    timer_stop(egress.silence);
    timer_start(egress.redial, REDIAL_MS);
    egress.state = EGRESS_LOST;
    while (!TAILQ_EMPTY(&egress.calls)) {
        complete_first(NULL, &err);
    }
    egress.on_change(NULL);
}

static void on_silence(void *context)
{
    struct error err;
    error_set(&err, ERR_TIMEOUT, "no answer in %d s", ANSWER_TIMEOUT_MS / 1000);
    on_broken(NULL, &err);
}

static void on_parcel(void *context, struct parcel *parcel)
{
    struct error err;
    error_set(&err, ERR_PROTOCOL, "it has answered no order");
    AUTO_FREE struct egress_answer *answer = MESSAGE_DECODE(egress_answer, parcel->encoded, &err);
    if (answer == NULL || TAILQ_EMPTY(&egress.calls)) {
        on_broken(NULL, &err);
        return;
    }
    bool succeeded = failure_check(&answer->failure, &err);
    complete_first(succeeded ? answer : NULL, succeeded ? NULL : &err);
    if (TAILQ_EMPTY(&egress.calls)) {
        timer_stop(egress.silence);
    } else {
        timer_start(egress.silence, ANSWER_TIMEOUT_MS);
    }
}

static void dial(void *context)
{
    static const struct courier_handler handler = {on_parcel, on_broken};
    static bool has_warned;
    struct error err = {0};
    egress.courier = courier_dial(settings.egress_socket, &handler, NULL, &err);
    if (egress.courier != NULL) {
        log_info("linked to warren-egress");
    } else {
        timer_start(egress.redial, REDIAL_MS);
        if (!has_warned) {
            log_warn("sandboxes have no network until warren-egress runs: %s", err.message);
        }
    }
    has_warned = egress.courier == NULL;
    enum egress_link_state before = egress.state;
    /* Any other failure, such as a full backlog, leaves open whether it lives. */
    egress.state = err.code == ERR_NO_PATH ? EGRESS_ABSENT : EGRESS_LOST;
    if (egress.courier != NULL) {
        egress.state = EGRESS_LINKED;
    }
    if (egress.state != before) {
        egress.on_change(NULL);
    }
}

void egress_link_start(task_fn on_change)
{
    egress.on_change = on_change;
    egress.redial = timer_new(dial, NULL);
    egress.silence = timer_new(on_silence, NULL);
    dial(NULL);
}

void egress_link_call(const struct egress_order *order, const int *fds, size_t fd_count,
                      reply_fn done, void *context)
{
    if (TAILQ_EMPTY(&egress.calls)) {
        timer_start(egress.silence, ANSWER_TIMEOUT_MS);
    }
    struct call *call = NEW(struct call);
    call->done = done;
    call->context = context;
    TAILQ_INSERT_TAIL(&egress.calls, call, link);
    courier_send(egress.courier, egress_order_type(), order, fds, fd_count);
}

void egress_link_forget(const void *context)
{
    for (struct call *call = TAILQ_FIRST(&egress.calls); call != NULL;
         call = TAILQ_NEXT(call, link)) {
        if (call->context == context) {
            call->done = NULL;
        }
    }
}
