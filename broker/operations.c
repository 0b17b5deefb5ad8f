#include "operations.h"

#include <string.h>
#include <sys/param.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/id.h"
#include "common/host/settings.h"
#include "driver.h"
#include "monitoring.h"
#include "network/admission.h"
#include "schemas/redis_keys.h"
#include "snapshots/offspring.h"
#include "snapshots/upkeep.h"
#include "store/store.h"

enum {
    KEEP_MS = 24 * 60 * 60 * 1000,
    WAIT_MAX_MS = 10 * 60 * 1000,
    QUEUE_MAX = 256,
    /* How far a gateway's clock may be ahead of ours. */
    CLOCK_SKEW_MAX_MS = 60 * 60 * 1000,
};

struct operation_waiter {
    TAILQ_ENTRY(operation_waiter) link;
    const struct operate_request *request;
    struct operation *operation;
    struct timer *timer;
    struct operate_reply *interim;
    reply_fn done;
    void *context;
};

static struct map unsettled; /* by id, until their end is saved */

/* No operation that is only in Redis has a later id. Ids sort by age, so a new one is nearly always
 * later, and then needs no look there. */
static char settled_until[ID_MAX + 1];

static void answer(struct operation_waiter *waiter, const struct operate_reply *reply,
                   const struct error *err)
{
    waiter->done(waiter->context, reply, err);
    timer_free(waiter->timer);
    free(waiter->interim);
    free(waiter);
}

static struct operate_reply reply_for(const struct operation_record *operation,
                                      const struct sandbox_record *sandbox)
{
    struct operate_reply reply = {.operation = *operation};
    if (sandbox != NULL) {
        reply.sandbox = *sandbox;
    }
    return reply;
}

static const struct sandbox_record *current_sandbox(const struct operation_record *operation)
{
    const struct sandbox *sandbox = sandbox_find(operation->sandbox_id);
    return sandbox == NULL ? NULL : sandbox->record;
}

/* ---- From start to end ---- */

static struct operation *add(const struct operation_record *record)
{
    struct operation *operation = NEW(struct operation);
    operation->record = MESSAGE_COPY(operation_record, record);
    TAILQ_INIT(&operation->waiters);
    map_put(&unsettled, record->id, operation);
    return operation;
}

static void save_unfinished(const struct operation_record *record)
{
    store_put(operation_record_type(), record, 0, KEY_OPERATION, record->id);
    store_write_words("SADD", KEY_OPEN_OPERATIONS, record->id, NULL);
}

void operation_begin(struct operation *operation)
{
    struct operation_record *record = operation->record;
    if (record->state == OPERATION_QUEUED) {
        record->state = OPERATION_RUNNING;
        record->started_at = clock_unix_ms();
    }
    save_unfinished(record);
}

void operation_edit(struct operation *operation, const struct operation_record *record)
{
    AUTO_FREE struct operation_record *old = operation->record;
    operation->record = MESSAGE_COPY(operation_record, record);
    save_unfinished(operation->record);
}

static void enqueue(struct sandbox *sandbox, struct operation *operation)
{
    operation->record->sequence = ++sandbox->last_sequence;
    TAILQ_INSERT_TAIL(&sandbox->operations, operation, link);
}

void operation_queue(struct sandbox *sandbox, const struct operation_record *wish)
{
    struct id id = id_new("op_");
    struct operation_record record = *wish;
    record.id = id.text;
    record.tenant = sandbox->record->tenant;
    record.sandbox_id = sandbox->record->id;
    record.state = OPERATION_QUEUED;
    record.created_at = clock_unix_ms();
    record.automatic = true;
    struct operation *operation = add(&record);
    enqueue(sandbox, operation);
    save_unfinished(operation->record);
}

static void on_end_saved(void *context)
{
    struct operation *operation = context;
    map_remove(&unsettled, operation->record->id);
    if (strcmp(operation->record->id, settled_until) > 0) {
        text_store(settled_until, sizeof(settled_until), operation->record->id);
    }
    struct operate_reply reply = reply_for(operation->record, operation->outcome);
    struct operation_waiter *waiter = NULL;
    TAILQ_FOREACH_SAFE(waiter, &operation->waiters, link, next) {
        answer(waiter, &reply, NULL);
    }
    monitoring_note_operation(operation->record);
    free(operation->outcome);
    free(operation->old_network);
    free(operation->record);
    free(operation);
}

static void end(struct operation *operation, enum sandbox_state state, const struct error *err)
{
    AUTO_FREE struct operation_record *old = operation->record;
    struct operation_record record = *old;
    record.state = err == NULL ? OPERATION_SUCCEEDED : OPERATION_FAILED;
    record.failure = failure_from_error(err);
    record.sandbox_state = state;
    record.completed_at = clock_unix_ms();
    record.started_at = old->started_at == 0 ? record.completed_at : old->started_at;
    operation->record = MESSAGE_COPY(operation_record, &record);
    store_put(operation_record_type(), &record, KEEP_MS, KEY_OPERATION, record.id);
    store_write_words("SREM", KEY_OPEN_OPERATIONS, record.id, NULL);
    store_when_saved(on_end_saved, operation);
}

void operation_finish(struct operation *operation, struct sandbox *sandbox, const struct error *err)
{
    TAILQ_REMOVE(&sandbox->operations, operation, link);
    if (!text_is_empty(operation->record->snapshot_id)) {
        upkeep_soon();
    }
    if (sandbox->record->state != STATE_DELETED) {
        operation->outcome = MESSAGE_COPY(sandbox_record, sandbox->record);
    }
    end(operation, sandbox->record->state, err);
}

/* ---- Accepting ---- */

static struct sandbox *find_target(const struct operate_request *request, struct error *err)
{
    struct sandbox *sandbox = sandbox_find(request->sandbox_id);
    if (sandbox == NULL || !text_equal(sandbox->record->tenant, request->tenant)) {
        error_set(err, ERR_NO_SANDBOX, "there is no sandbox %s", request->sandbox_id);
        return NULL;
    }
    const struct operation *first = TAILQ_FIRST(&sandbox->operations);
    if (first != NULL && sandbox->last_sequence - first->record->sequence + 1 >= QUEUE_MAX) {
        error_set(err, ERR_RATE_LIMITED, "%d operations already wait on this sandbox", QUEUE_MAX);
        return NULL;
    }
    return sandbox;
}

static struct operation *accept_admitted(const struct operate_request *request, struct error *err)
{
    struct operation_record record = {
        .id = request->operation_id,
        .tenant = request->tenant,
        .sandbox_id = request->sandbox_id,
        .action = request->action,
        .state = OPERATION_QUEUED,
        .created_at = clock_unix_ms(),
        .deadline = request->deadline,
        .request_id = request->request_id,
        .options = request->options,
    };
    if (record.deadline.rule.timeout_ms == 0 && record.options.idle.stages.count > 0) {
        record.deadline.rule.timeout_ms = settings.idle_timeout_ms;
    }
    struct sandbox *sandbox =
        request->action == ACTION_CREATE
            ? offspring_create(request->sandbox_id, request->tenant, &request->spec, err)
            : find_target(request, err);
    if (sandbox == NULL && !(request->record_refusal && err->code == ERR_NO_TEMPLATE)) {
        return NULL;
    }
    struct operation *operation = add(&record);
    if (sandbox == NULL) {
        end(operation, STATE_DELETED, err);
        return operation;
    }
    enqueue(sandbox, operation);
    driver_advance(sandbox);
    if (operation->record->state == OPERATION_QUEUED) {
        save_unfinished(operation->record);
    }
    return operation;
}

static struct operation *accept_request(const struct operate_request *request, struct error *err)
{
    struct operate_request admitted = *request;
    bool creates = request->action == ACTION_CREATE;
    struct sandbox_network *wish = creates ? &admitted.spec.network : &admitted.options.network;
    /* A job's policy was admitted when the job was. */
    bool bears_on_network = creates ? text_is_empty(request->spec.job_id)
                                    : request->action == ACTION_FORK || wish->dialect != 0;
    if (!bears_on_network) {
        return accept_admitted(request, err);
    }
    AUTO_FREE struct sandbox_network *network =
        network_admit(request->tenant, request->key_id, wish, err);
    if (network == NULL) {
        return NULL;
    }
    *wish = *network;
    return accept_admitted(&admitted, err);
}

/* ---- Waiting ---- */

static void on_interim_saved(void *context)
{
    struct operation_waiter *waiter = context;
    answer(waiter, waiter->interim, NULL);
}

static void on_wait_over(void *context)
{
    struct operation_waiter *waiter = context;
    struct operation *operation = waiter->operation;
    TAILQ_REMOVE(&operation->waiters, waiter, link);
    struct operate_reply reply = reply_for(operation->record, current_sandbox(operation->record));
    waiter->interim = MESSAGE_COPY(operate_reply, &reply);
    store_when_saved(on_interim_saved, waiter);
}

static bool check_repeat(const struct operate_request *request,
                         const struct operation_record *first, struct error *err)
{
    return (text_equal(request->tenant, first->tenant) && request->action == first->action &&
            text_equal(request->sandbox_id, first->sandbox_id)) ||
           error_set(err, ERR_KEY_REUSED, "%s is another request's id", request->operation_id);
}

static bool answer_or_wait(struct operation_waiter *waiter, const struct operation_record *stored,
                           struct error *err)
{
    const struct operate_request *request = waiter->request;
    struct operation *operation = map_get(&unsettled, request->operation_id);
    if (operation == NULL && stored != NULL) {
        if (!check_repeat(request, stored, err)) {
            return false;
        }
        struct operate_reply reply = reply_for(stored, current_sandbox(stored));
        answer(waiter, &reply, NULL);
        return true;
    }
    if (operation == NULL) {
        operation = accept_request(request, err);
    }
    if (operation == NULL || !check_repeat(request, operation->record, err)) {
        return false;
    }
    waiter->operation = operation;
    TAILQ_INSERT_TAIL(&operation->waiters, waiter, link);
    waiter->timer = timer_new(on_wait_over, waiter);
    timer_start(waiter->timer, MIN(request->wait_ms, WAIT_MAX_MS));
    return true;
}

/* Replies come in order on the one connection, so an operation that this read found unfinished, or
 * did not find because it came too early, is still in memory. */
static void on_looked_up(void *context, const void *stored, const struct error *err)
{
    struct error refusal;
    if (err != NULL && err->code != ERR_NOT_FOUND) {
        answer(context, NULL, err);
    } else if (!answer_or_wait(context, stored, &refusal)) {
        answer(context, NULL, &refusal);
    }
}

static struct operation_waiter *waiter_new(const struct operate_request *request, reply_fn done,
                                           void *context)
{
    struct operation_waiter *waiter = NEW(struct operation_waiter);
    waiter->request = request;
    waiter->done = done;
    waiter->context = context;
    return waiter;
}

void operation_submit(const struct operate_request *request, reply_fn done, void *context)
{
    redis_get(store_redis(), operation_record_type(), on_looked_up,
              waiter_new(request, done, context), KEY_OPERATION, request->operation_id);
}

static void answer_gateway(void *exchange, const void *reply, const struct error *err)
{
    bus_answer(exchange, reply, err);
}

void operations_serve(struct bus_exchange *exchange, const void *request)
{
    const struct operate_request *order = request;
    if (strcmp(order->operation_id, settled_until) > 0) {
        on_looked_up(waiter_new(order, answer_gateway, exchange), NULL, NULL);
    } else {
        operation_submit(order, answer_gateway, exchange);
    }
}

/* ---- Taking over ---- */

static void load_operation(const void *stored)
{
    const struct operation_record *record = stored;
    if (map_get(&unsettled, record->id) != NULL) {
        return;
    }
    struct operation *operation = add(record);
    struct sandbox *sandbox = sandbox_find(record->sandbox_id);
    if (sandbox == NULL) {
        struct error err;
        error_set(&err, ERR_NO_SANDBOX, "the sandbox %s is gone", record->sandbox_id);
        end(operation, STATE_DELETED, &err);
        return;
    }
    sandbox->last_sequence = MAX(sandbox->last_sequence, record->sequence);
    struct operation *later = NULL;
    TAILQ_FOREACH(later, &sandbox->operations, link) {
        if (later->record->sequence > record->sequence) {
            TAILQ_INSERT_BEFORE(later, operation, link);
            return;
        }
    }
    TAILQ_INSERT_TAIL(&sandbox->operations, operation, link);
}

void operations_load(task_fn done)
{
    uint64_t inherited_until = store_is_first_leader() ? 0 : clock_unix_ms() + CLOCK_SKEW_MAX_MS;
    text_store(settled_until, sizeof(settled_until), id_at("op_", inherited_until).text);
    store_scan(KEY_OPEN_OPERATIONS, KEY_OPERATION, operation_record_type(), load_operation, done);
}
