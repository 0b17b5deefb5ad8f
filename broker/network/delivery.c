/* Wishes are numbered. A binding that is made after wish N satisfies it and all before it. */
#include "delivery.h"

#include "binding.h"
#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "driver.h"
#include "store/store.h"
#include "templates/runs.h"

enum {
    ORDERS_AT_ONCE_MAX = 128,
    ORDER_TIMEOUT_MS = 10 * 1000,
    POLL_MS = 50,
    REPEAT_PAUSE_MS = 250,
};

struct delivery {
    char sandbox_id[ID_MAX + 1];
    uint64_t wish;
    uint64_t sent_wish; /* 0 unless an order is under way */
    uint64_t repeat_at;
};

struct confirmation {
    TAILQ_ENTRY(confirmation) link;
    uint64_t wish;
    struct map awaited; /* by the id of a sandbox or a build */
    struct timer *timer;
    struct bus_exchange *exchange;
    struct network_reply *reply;
};

static struct map deliveries; /* by sandbox id */
static TAILQ_HEAD(, confirmation) confirmations = TAILQ_HEAD_INITIALIZER(confirmations);
static uint64_t last_wish;
static size_t orders_under_way;
static struct timer *turn;

static void conclude(void *context)
{
    AUTO_FREE struct confirmation *confirmation = context;
    AUTO_FREE struct network_reply *reply = confirmation->reply;
    reply->unconfirmed += map_count(&confirmation->awaited);
    store_answer(confirmation->exchange, network_reply_type(), reply);
    TAILQ_REMOVE(&confirmations, confirmation, link);
    map_clear(&confirmation->awaited);
    timer_free(confirmation->timer);
}

static void confirm(const char *id, uint64_t wish, const struct error *refusal)
{
    struct confirmation *confirmation = NULL;
    TAILQ_FOREACH_SAFE(confirmation, &confirmations, link, next) {
        if (confirmation->wish <= wish && map_remove(&confirmation->awaited, id) != NULL) {
            confirmation->reply->unconfirmed += refusal != NULL;
        }
        if (map_count(&confirmation->awaited) == 0) {
            conclude(confirmation);
        }
    }
}

void delivery_note_build_stopped(const char *build_id, const struct error *err)
{
    confirm(build_id, UINT64_MAX, err);
}

/* The wishes up to `wish` are dealt with. */
static void settle(struct delivery *delivery, uint64_t wish, const struct error *refusal)
{
    confirm(delivery->sandbox_id, wish, refusal);
    if (delivery->wish > wish) {
        return;
    }
    struct sandbox *sandbox = sandbox_find(delivery->sandbox_id);
    if (sandbox != NULL && !TAILQ_EMPTY(&sandbox->operations)) {
        free(TAKE(sandbox->network_refusal));
        struct failure failure = failure_from_error(refusal);
        sandbox->network_refusal = refusal == NULL ? NULL : MESSAGE_COPY(failure, &failure);
        driver_advance_in(sandbox, 0);
    }
    free(map_remove(&deliveries, delivery->sandbox_id));
}

static bool is_worth_repeating(const struct delivery *delivery, const struct error *err)
{
    if (err->code != ERR_NO_SANDBOX) {
        return error_kind_of(err->code)->retryable;
    }
    /* It may be between two VMs. */
    const struct sandbox *sandbox = sandbox_find(delivery->sandbox_id);
    return sandbox != NULL && sandbox->order != NULL;
}

static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct delivery *delivery = context;
    uint64_t wish = delivery->sent_wish;
    delivery->sent_wish = 0;
    orders_under_way--;
    timer_start(turn, 0);
    if (err != NULL && is_worth_repeating(delivery, err)) {
        delivery->repeat_at = clock_steady_ms() + REPEAT_PAUSE_MS;
    } else if (err != NULL && err->code != ERR_NO_SANDBOX) {
        log_warn("the network policy of %s was refused: %s", delivery->sandbox_id, err->message);
        settle(delivery, wish, err);
    } else {
        settle(delivery, wish, NULL);
    }
}

/* A VM on its way has the binding of an order that may be older than the wish. */
static bool is_getting_vm(const struct sandbox_record *record)
{
    return record->state == STATE_CREATING || record->state == STATE_RESTORING ||
           record->state == STATE_STARTING;
}

static void advance(struct delivery *delivery)
{
    const struct sandbox *sandbox = sandbox_find(delivery->sandbox_id);
    if (sandbox == NULL || sandbox->node == NULL) {
        settle(delivery, last_wish, NULL);
        return;
    }
    if (!sandbox->node->connected || is_getting_vm(sandbox->record) ||
        delivery->repeat_at > clock_steady_ms()) {
        return;
    }
    AUTO_FREE struct egress_binding *binding =
        binding_for(sandbox->record->tenant, &sandbox->record->spec.network);
    struct sandbox_order order = {
        .sandbox_id = delivery->sandbox_id,
        .egress = *binding,
        .needs_network = binding_needs_network(&sandbox->record->spec.network),
    };
    delivery->sent_wish = last_wish;
    orders_under_way++;
    bus_call(sandbox->node->orders, CALL_SET_NETWORK, &order, ORDER_TIMEOUT_MS, on_answer,
             delivery);
}

static void send_orders(void *context)
{
    MAP_FOREACH(struct delivery, delivery, &deliveries) {
        if (orders_under_way == ORDERS_AT_ONCE_MAX) {
            break;
        }
        if (delivery->sent_wish == 0) {
            advance(delivery);
        }
    }
    if (map_count(&deliveries) > 0) {
        timer_start(turn, POLL_MS);
    }
}

static void take_turn(void *context)
{
    store_when_saved(send_orders, NULL);
}

void delivery_request(struct sandbox *sandbox)
{
    struct delivery *delivery = map_get(&deliveries, sandbox->record->id);
    if (delivery == NULL) {
        delivery = NEW(struct delivery);
        text_store(delivery->sandbox_id, sizeof(delivery->sandbox_id), sandbox->record->id);
        map_put(&deliveries, delivery->sandbox_id, delivery);
    }
    delivery->wish = ++last_wish;
    if (turn == NULL) {
        turn = timer_new(take_turn, NULL);
    }
    timer_start(turn, 0);
}

void delivery_request_on(const struct node *node)
{
    MAP_FOREACH(struct sandbox, sandbox, &node->sandboxes) {
        if (binding_is_wanted(&sandbox->record->spec.network)) {
            delivery_request(sandbox);
        }
    }
}

bool delivery_is_pending(const struct sandbox *sandbox)
{
    return map_get(&deliveries, sandbox->record->id) != NULL;
}

void delivery_answer(struct bus_exchange *exchange, struct delivery_scope scope,
                     const struct network_reply *reply)
{
    struct confirmation *confirmation = NEW(struct confirmation);
    confirmation->wish = last_wish + 1;
    confirmation->exchange = exchange;
    confirmation->reply = MESSAGE_COPY(network_reply, reply);
    confirmation->timer = timer_new(conclude, confirmation);
    TAILQ_INSERT_TAIL(&confirmations, confirmation, link);
    MAP_FOREACH(struct sandbox, sandbox, sandboxes_all()) {
        const struct sandbox_record *record = sandbox->record;
        if (sandbox->node != NULL && binding_is_wanted(&record->spec.network) &&
            scope.includes(record->tenant, &record->spec.network, scope.subject)) {
            delivery_request(sandbox);
            map_put(&confirmation->awaited, record->id, confirmation);
        }
    }
    MAP_FOREACH(struct build, build, builds_open()) {
        if (build->node != NULL &&
            scope.includes(build->record->tenant, &build->plan->network, scope.subject) &&
            runs_stop_if_outdated(build)) {
            map_put(&confirmation->awaited, build->record->id, confirmation);
        }
    }
    timer_start(confirmation->timer, map_count(&confirmation->awaited) > 0 ? NETWORK_WAIT_MS : 0);
}
