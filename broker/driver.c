/* An order goes out only after the state that announces it is saved, and is repeated until the
 * worker gives a definite answer or its host counts as lost. */
#include "driver.h"

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "idling.h"
#include "monitoring.h"
#include "network/binding.h"
#include "network/change.h"
#include "operations.h"
#include "rules/idle.h"
#include "rules/lifecycle.h"
#include "snapshots/capture.h"
#include "snapshots/offspring.h"
#include "snapshots/restore.h"
#include "store/store.h"
#include "summary.h"

enum {
    /* A shape's first use boots, which can take longer. The order is then simply repeated. */
    ORDER_TIMEOUT_MS = 20 * 1000,
    REPEAT_PAUSE_MS = 200,
    /* More than a worker that is away can cause before its node counts as silent. */
    RESTORE_REFUSALS_MAX = 6,
    HOST_POLL_MS = 200,
    AUTOMATIC_RETRY_MS = 30 * 1000,
};

struct order {
    struct sandbox *sandbox; /* NULL once abandoned */
    struct transition transition;
    uint64_t generation; /* one that is saved by the time the order goes out */
    struct timer *pause;
    unsigned refusals;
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

/* Ends the first operation. */
static void finish(struct sandbox *sandbox, const struct error *err)
{
    struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    const struct operation_record *record = operation->record;
    if (record->action == ACTION_CREATE) {
        offspring_note_birth(sandbox, err);
    } else if (record->automatic && err != NULL) {
        log_warn("cannot %s %s: %s", sandbox_action_name(record->action), record->sandbox_id,
                 err->message);
        sandbox->undisturbed_until = clock_unix_ms() + AUTOMATIC_RETRY_MS;
    }
    operation_finish(operation, sandbox, err);
}

/* Records what the operation changes beside the state. */
static void take_changes(struct sandbox *sandbox, const struct operation_record *operation)
{
    struct sandbox_record record = *sandbox->record;
    if (idle_apply(&record, operation, clock_unix_ms())) {
        sandbox_edit(sandbox, &record);
    }
}

/* ---- The answer to an order ---- */

static void take_success(struct sandbox *sandbox, struct transition transition,
                         const struct sandbox_status *answer)
{
    struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    take_changes(sandbox, operation->record);
    if (transition.order == CALL_START) {
        struct shape shape = shape_of(sandbox->record);
        summary_note_claim(answer->from_pool);
        pools_note_claim(&sandbox->node->host.pools, &shape, answer->from_pool, node_pool_limits(),
                         clock_steady_ms());
    } else if (transition.order == CALL_RESTORE) {
        restore_note_success(sandbox, operation->record);
    }
    operation->record->already_done =
        transition.order == CALL_RESUME && transition.during == STATE_RUNNING;

    /* The worker may have paused or ended it by itself meanwhile, and then that is the truth. */
    struct sandbox_status status = *answer;
    if (transition.after == STATE_DELETED) {
        status = (struct sandbox_status){
            .state = STATE_DELETED,
            .end_reason = operation->record->automatic ? END_DEADLINE : END_DELETED,
        };
    } else if (!lifecycle_is_lasting(status.state) || lifecycle_is_stored(status.state)) {
        status.state = transition.after;
    }
    sandbox_apply(sandbox, &status);

    struct error err;
    bool succeeded = transition.after == STATE_DELETED || sandbox->node != NULL ||
                     refuse(sandbox->record, operation->record->action, &err);
    if (!succeeded || !transition.continues) {
        finish(sandbox, succeeded ? NULL : &err);
    }
}

/* The snapshot that the first operation asked for exists, and the sandbox is to be in `after`. */
static void take_snapshot(struct sandbox *sandbox, enum sandbox_state after)
{
    struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    capture_use(sandbox, operation);
    sandbox_set_state(sandbox, after);
    if (!operation->record->has_forked) {
        finish(sandbox, NULL);
    }
}

static void take_failure(struct sandbox *sandbox, struct transition transition,
                         const struct error *err)
{
    const struct operation_record *operation = TAILQ_FIRST(&sandbox->operations)->record;
    struct sandbox_status status = {
        .state = transition.on_failure != 0 ? transition.on_failure : operation->began_in,
        .end_reason = operation->action == ACTION_CREATE ? END_START_FAILED : END_GUEST_FAILED,
        .end_message = err->message,
    };
    /* The heartbeat that says why it is gone may still be on its way, so have the node checked. */
    sandbox->node->wants_inventory |=
        err->code == ERR_NO_SANDBOX || transition.order == CALL_RESTORE;
    /* One that is being moved tries again, unless its snapshot is at fault. */
    sandbox->record->displaced &=
        transition.order == CALL_RESTORE && error_kind_of(err->code)->retryable;
    sandbox_apply(sandbox, &status);
    finish(sandbox, err);
}

static void send_order(void *context);

static void repeat_later(struct order *order)
{
    if (order->pause == NULL) {
        order->pause = timer_new(send_order, order);
    }
    timer_start(order->pause, REPEAT_PAUSE_MS);
}

static bool is_definite(struct order *order, const struct error *err)
{
    /* Here it may be the blob store that is away, and a sandbox must not wait for that for ever. */
    if (err != NULL && err->code == ERR_UNAVAILABLE && order->transition.order == CALL_RESTORE) {
        return ++order->refusals >= RESTORE_REFUSALS_MAX;
    }
    return err == NULL || !(error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE ||
                            err->code == ERR_NOT_LEADER);
}

static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct order *order = context;
    struct sandbox *sandbox = order->sandbox;
    if (sandbox != NULL && !is_definite(order, err)) {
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
    if (err != NULL) {
        take_failure(sandbox, transition, err);
    } else if (transition.order == CALL_SNAPSHOT) {
        capture_record(sandbox, TAILQ_FIRST(&sandbox->operations)->record, reply);
        take_snapshot(sandbox, transition.after);
    } else {
        take_success(sandbox, transition, reply);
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
        order->refusals = 0;
        repeat_later(order);
        return;
    }
    enum call call = order->transition.order;
    AUTO_FREE struct egress_binding *binding =
        call == CALL_START || call == CALL_RESTORE
            ? binding_for(record->tenant, &record->spec.network)
            : NEW(struct egress_binding);
    struct start_order start = {
        .sandbox_id = record->id,
        .tenant = record->tenant,
        .shape = shape_of(record),
        .disk_mib = record->spec.disk_mib,
        .env = record->spec.env,
        .deadline = record->spec.deadline,
        .generation = order->generation,
        .egress = *binding,
        .needs_network = binding_needs_network(&record->spec.network),
    };
    const struct operation_record *operation = TAILQ_FIRST(&order->sandbox->operations)->record;
    AUTO_FREE void *request = NULL;
    if (call == CALL_START) {
        request = MESSAGE_COPY(start_order, &start);
    } else if (call == CALL_RESTORE) {
        request = restore_order_for(record, operation, &start);
    } else if (call == CALL_SNAPSHOT) {
        request = capture_order_for(operation, order->transition.after);
    } else {
        struct sandbox_order other = {.sandbox_id = record->id, .deadline = operation->deadline};
        request = MESSAGE_COPY(sandbox_order, &other);
    }
    bus_call_for(monitoring_request_id(operation), node->orders, call, request, ORDER_TIMEOUT_MS,
                 on_answer, order);
}

static void give_order(struct sandbox *sandbox, struct transition transition)
{
    struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    if (lifecycle_is_lasting(sandbox->record->state)) {
        operation->record->began_in = sandbox->record->state;
    }
    sandbox->record->displaced |= operation->record->displaces;
    if (transition.order == CALL_SNAPSHOT) { /* so that a Redis that loses it is found out */
        node_raise_generation(sandbox->node, sandbox->node->generation + 1);
    }
    sandbox->order = NEW(struct order);
    sandbox->order->sandbox = sandbox;
    sandbox->order->transition = transition;
    sandbox->order->generation = sandbox->node->generation;
    sandbox_set_state(sandbox, transition.during);
    operation_begin(operation);
    store_when_saved(send_order, sandbox->order);
}

/* Returns false if the operation has to wait. */
static bool begin_order(struct sandbox *sandbox, struct operation *operation,
                        struct transition transition)
{
    if (transition.order == CALL_START && !text_is_empty(sandbox->record->snapshot_id)) {
        transition.order = CALL_RESTORE;
    }
    struct error err;
    bool is_prepared = true;
    if (transition.order == CALL_SNAPSHOT) {
        is_prepared = capture_prepare(sandbox, operation, &err);
    } else if (transition.order == CALL_RESTORE && lifecycle_is_lasting(sandbox->record->state)) {
        is_prepared = restore_prepare(sandbox, operation, &err);
    }
    if (is_prepared) {
        give_order(sandbox, transition);
    } else if (err.code == ERR_BUSY) {
        driver_advance_in(sandbox, HOST_POLL_MS);
        return false;
    } else {
        finish(sandbox, &err);
    }
    return true;
}

/* For what needs no worker. */
static void change_record(struct sandbox *sandbox, struct operation *operation,
                          struct transition transition)
{
    struct operation_record *record = operation->record;
    struct error err;
    if (!capture_is_wanted(record->action)) {
        record->already_done = transition.verdict == VERDICT_ALREADY && !sandbox->record->displaced;
        if (sandbox->record->state != STATE_DELETED) {
            take_changes(sandbox, record);
        }
        if (sandbox->record->state != transition.after) {
            uint64_t reason = record->automatic ? END_DEADLINE : END_DELETED;
            sandbox_apply(
                sandbox, &(struct sandbox_status){.state = transition.after, .end_reason = reason});
        }
        finish(sandbox, NULL);
    } else if (capture_prepare(sandbox, operation, &err)) {
        take_snapshot(sandbox, transition.after);
    } else {
        finish(sandbox, &err);
    }
}

/* Returns false if the operation has to wait. */
static bool begin_operation(struct sandbox *sandbox, struct operation *operation)
{
    const struct operation_record *record = operation->record;
    struct error err;
    if (record->has_forked) {
        if (offspring_are_pending(record) && !lifecycle_has_ended(sandbox->record->state)) {
            return false;
        }
        finish(sandbox, offspring_check_any(record, &err) ? NULL : &err);
        return true;
    }
    struct transition transition =
        lifecycle_step(sandbox->record->state, record->action, record->deadline.timeout_ms != 0);
    bool is_allowed = transition.verdict == VERDICT_REFUSE
                          ? refuse(sandbox->record, record->action, &err)
                          : idle_check_change(sandbox->record, record, &err) &&
                                network_change(sandbox, operation, &err);
    if (!is_allowed && err.code == ERR_BUSY) {
        return false;
    }
    if (!is_allowed) {
        finish(sandbox, &err);
    } else if (transition.verdict == VERDICT_ORDER) {
        return begin_order(sandbox, operation, transition);
    } else {
        change_record(sandbox, operation, transition);
    }
    return true;
}

void driver_advance(struct sandbox *sandbox)
{
    bool may_go_on = true;
    while (may_go_on && sandbox->order == NULL) {
        may_go_on = TAILQ_EMPTY(&sandbox->operations)
                        ? idling_queue_due(sandbox)
                        : begin_operation(sandbox, TAILQ_FIRST(&sandbox->operations));
    }
    if (sandbox->record->state == STATE_DELETED) {
        sandbox_free(sandbox);
    }
}

static void on_alarm(void *sandbox)
{
    driver_advance(sandbox);
}

void driver_advance_in(struct sandbox *sandbox, uint64_t delay_ms)
{
    if (sandbox->alarm == NULL) {
        sandbox->alarm = timer_new(on_alarm, sandbox);
    }
    timer_start(sandbox->alarm, delay_ms);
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
    /* One that was still waking has lost nothing, and tries another host. */
    const struct operation *operation = TAILQ_FIRST(&sandbox->operations);
    bool is_waking = order != NULL && lifecycle_is_stored(operation->record->began_in);
    free(TAKE(sandbox->report));
    AUTO_FREE char *message = text_format("its host %s was lost", sandbox->record->node);
    sandbox_apply(sandbox, &(struct sandbox_status){
                               .state = is_waking ? operation->record->began_in : STATE_FAILED,
                               .end_reason = END_HOST_LOST,
                               .end_message = message,
                           });
    driver_advance(sandbox);
}
