/* An order goes out only after the state that announces it is saved, and is repeated until the
 * worker gives a definite answer or its host counts as lost. */
#include "driver.h"

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "operations.h"
#include "rules/lifecycle.h"
#include "store/store.h"

enum {
    /* A shape's first use boots, which can take longer. The order is then simply repeated. */
    ORDER_TIMEOUT_MS = 20 * 1000,
    REPEAT_PAUSE_MS = 200,
};

struct order {
    struct sandbox *sandbox; /* NULL once abandoned */
    struct transition transition;
    uint64_t generation; /* one that is saved by the time the order goes out */
    struct timer *pause;
};

static void order_free(struct order *order)
{
    timer_free(order->pause);
    free(order);
}

static struct shape shape_of(const struct sandbox_record *record)
{
    return (struct shape){record->template_digest, record->spec.vcpus, record->spec.memory_mib};
}

static bool refuse(const struct sandbox_record *record, enum sandbox_action action,
                   struct error *err)
{
    if (record->state == STATE_DELETED) {
        return error_set(err, ERR_NO_SANDBOX, "the sandbox %s is gone", record->id);
    }
    error_set(err, ERR_NOT_RUNNING, "cannot %s a sandbox that is %s%s%s",
              sandbox_action_name(action), sandbox_state_name(record->state),
              text_is_empty(record->end_message) ? "" : ": ", record->end_message);
    return error_detail(err, sandbox_state_name(record->state));
}

static void apply_if_news(struct sandbox *sandbox, const struct sandbox_status *status)
{
    if (lifecycle_accepts(sandbox->record, status)) {
        sandbox_apply(sandbox, status);
    }
}

/* ---- The answer to an order ---- */

static void take_success(struct sandbox *sandbox, struct transition transition,
                         const struct sandbox_status *answer)
{
    struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    const struct deadline_change *change = &operation->record->deadline;
    if (change->timeout_ms != 0 && !change->only_extend) {
        sandbox->record->spec.deadline.timeout_ms = change->timeout_ms;
    }
    if (transition.order == CALL_START) {
        struct shape shape = shape_of(sandbox->record);
        pools_note_claim(&sandbox->node->host.pools, &shape, answer->from_pool, node_pool_limits(),
                         clock_steady_ms());
    }
    operation->record->already_done =
        transition.order == CALL_RESUME && transition.during == STATE_RUNNING;

    /* The worker may have paused or ended it by itself meanwhile, and then that is the truth. */
    struct sandbox_status status = *answer;
    if (transition.after == STATE_DELETED) {
        status = (struct sandbox_status){.state = STATE_DELETED, .end_reason = END_DELETED};
    } else if (!lifecycle_is_lasting(status.state)) {
        status.state = transition.after;
    }
    sandbox_apply(sandbox, &status);

    struct error err;
    bool succeeded = transition.after == STATE_DELETED || sandbox->node != NULL ||
                     refuse(sandbox->record, operation->record->action, &err);
    operation_finish(operation, sandbox, succeeded ? NULL : &err);
}

static void take_failure(struct sandbox *sandbox, struct transition transition,
                         const struct error *err)
{
    struct sandbox_status status = {
        .state = transition.on_failure,
        .end_reason = transition.order == CALL_START ? END_START_FAILED : END_GUEST_FAILED,
        .end_message = err->message,
    };
    /* The heartbeat that says why it is gone may still be on its way, so have the node checked. */
    sandbox->node->wants_inventory |= err->code == ERR_NO_SANDBOX;
    sandbox_apply(sandbox, &status);
    operation_finish(TAILQ_FIRST(&sandbox->operations), sandbox, err);
}

static void send_order(void *context);

static void repeat_later(struct order *order)
{
    if (order->pause == NULL) {
        order->pause = timer_new(send_order, order);
    }
    timer_start(order->pause, REPEAT_PAUSE_MS);
}

static bool is_definite(const struct error *err)
{
    return err == NULL || !(error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE ||
                            err->code == ERR_NOT_LEADER);
}

static void on_answer(void *context, const void *status, const struct error *err)
{
    struct order *order = context;
    struct sandbox *sandbox = order->sandbox;
    if (sandbox != NULL && !is_definite(err)) {
        repeat_later(order);
        return;
    }
    struct transition transition = order->transition;
    order_free(order);
    if (sandbox == NULL) {
        return;
    }
    sandbox->order = NULL;
    sandbox->ordered_round = sandbox->node->round;
    if (err == NULL) {
        take_success(sandbox, transition, status);
    } else {
        take_failure(sandbox, transition, err);
    }
    AUTO_FREE struct sandbox_status *report = TAKE(sandbox->report);
    if (report != NULL) {
        apply_if_news(sandbox, report);
    }
    driver_advance(sandbox);
}

/* ---- Giving it ---- */

static void send_order(void *context)
{
    struct order *order = context;
    if (order->sandbox == NULL) {
        order_free(order);
        return;
    }
    const struct sandbox_record *record = order->sandbox->record;
    const struct node *node = order->sandbox->node;
    if (!node->connected) {
        repeat_later(order);
        return;
    }
    struct start_order start = {
        .sandbox_id = record->id,
        .tenant = record->tenant,
        .shape = shape_of(record),
        .disk_mib = record->spec.disk_mib,
        .env = record->spec.env,
        .deadline = record->spec.deadline,
        .generation = order->generation,
    };
    struct sandbox_order other = {
        .sandbox_id = record->id,
        .deadline = TAILQ_FIRST(&order->sandbox->operations)->record->deadline,
    };
    enum call call = order->transition.order;
    bus_call(node->orders, call, call == CALL_START ? (const void *)&start : &other,
             ORDER_TIMEOUT_MS, on_answer, order);
}

static void begin_order(struct sandbox *sandbox, struct transition transition)
{
    sandbox->order = NEW(struct order);
    sandbox->order->sandbox = sandbox;
    sandbox->order->transition = transition;
    sandbox->order->generation = sandbox->node->generation;
    sandbox_set_state(sandbox, transition.during);
    operation_begin(TAILQ_FIRST(&sandbox->operations));
    store_when_saved(send_order, sandbox->order);
}

static void begin_operation(struct sandbox *sandbox, struct operation *operation)
{
    struct operation_record *record = operation->record;
    struct transition transition =
        lifecycle_step(sandbox->record->state, record->action, record->deadline.timeout_ms != 0);
    struct error err;
    switch (transition.verdict) {
    case VERDICT_ORDER:
        begin_order(sandbox, transition);
        break;
    case VERDICT_REFUSE:
        refuse(sandbox->record, record->action, &err);
        operation_finish(operation, sandbox, &err);
        break;
    case VERDICT_ALREADY:
    case VERDICT_RECORD:
        record->already_done = transition.verdict == VERDICT_ALREADY;
        sandbox_set_state(sandbox, transition.after);
        operation_finish(operation, sandbox, NULL);
        break;
    }
}

void driver_advance(struct sandbox *sandbox)
{
    while (sandbox->order == NULL && !TAILQ_EMPTY(&sandbox->operations)) {
        begin_operation(sandbox, TAILQ_FIRST(&sandbox->operations));
    }
    if (sandbox->record->state == STATE_DELETED) {
        sandbox_free(sandbox);
    }
}

void driver_observe(struct sandbox *sandbox, const struct sandbox_status *status)
{
    if (sandbox->order == NULL) {
        apply_if_news(sandbox, status);
        driver_advance(sandbox);
    } else if (sandbox->report == NULL || status->revision >= sandbox->report->revision) {
        free(sandbox->report);
        sandbox->report = MESSAGE_COPY(sandbox_status, status);
    }
}

void driver_abandon(struct sandbox *sandbox)
{
    struct order *order = TAKE(sandbox->order);
    if (order != NULL) {
        order->sandbox = NULL;
    }
    AUTO_FREE char *message = text_format("its host %s was lost", sandbox->record->node);
    sandbox_apply(sandbox, &(struct sandbox_status){
                               .state = STATE_FAILED,
                               .end_reason = END_HOST_LOST,
                               .end_message = message,
                           });
    driver_advance(sandbox);
}
