/* A run is one attempt on one worker. It always waits for exactly one thing: a call, a save or its
 * timer. One that was dropped meanwhile is freed when that ends.
 *
 * A build is saved as running only once its worker has taken it. If the broker dies between the
 * two, the worker drops the build that nobody follows. */
#include "runs.h"

#include <inttypes.h>

#include "build_log.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "network/binding.h"
#include "network/delivery.h"
#include "registry.h"
#include "store/store.h"
#include "tenants/tenants.h"

enum {
    CALL_TIMEOUT_MS = 20 * 1000, /* longer than a worker holds its answer */
    REPEAT_PAUSE_MS = 200,
    FULL_PAUSE_MS = 500,
    ATTEMPTS_MAX = 3,
};

struct run {
    struct build *build; /* NULL once dropped */
    struct timer *pause;
    struct digest ceilings; /* as they were before its first order */
};

struct farewell {
    struct node *node; /* held */
    char build_id[ID_MAX + 1];
};

static void advance(void *context);

static struct digest digest_of_network(const struct build *build)
{
    return binding_digest(build->record->tenant, &build->plan->network);
}

static void begin_run(struct build *build, struct node *node)
{
    struct sandbox_spec needs = build_needs(build->record);
    host_reserve(&node->host, &needs);
    tenant_reserve(build->record->tenant, &needs);
    build->node = node_hold(node);
    build->run = NEW(struct run);
    *build->run = (struct run){build, timer_new(advance, build->run), digest_of_network(build)};
    store_when_saved(advance, build->run);
}

static void on_dropped(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct farewell *farewell = context;
    delivery_note_build_stopped(farewell->build_id, err);
    node_release(farewell->node);
}

/* If this is lost, the worker soon drops the build by itself. */
static void send_drop(void *context)
{
    struct farewell *farewell = context;
    if (!farewell->node->connected) {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "its host is away");
        on_dropped(farewell, NULL, &err);
        return;
    }
    bus_call(farewell->node->orders, CALL_DROP_BUILD, &(struct build_cursor){farewell->build_id, 0},
             CALL_TIMEOUT_MS, on_dropped, farewell);
}

/* The worker hears of it once all that is written in this turn has been saved. */
static void drop_run(struct build *build)
{
    struct sandbox_spec needs = build_needs(build->record);
    struct farewell *farewell = NEW(struct farewell);
    farewell->node = TAKE(build->node);
    farewell->node->takes_builds_at = clock_steady_ms() + FULL_PAUSE_MS;
    text_store(farewell->build_id, sizeof(farewell->build_id), build->record->id);
    host_release(&farewell->node->host, &needs);
    tenant_release(build->record->tenant, &needs);
    TAKE(build->run)->build = NULL;
    build_save(build, build->record);
    store_when_saved(send_drop, farewell);
}

static bool free_if_dropped(struct run *run)
{
    if (run->build != NULL) {
        return false;
    }
    timer_free(run->pause);
    free(run);
    return true;
}

void runs_end(struct build *build, const struct error *err)
{
    struct node *node = build->node;
    if (node != NULL) {
        drop_run(build);
        node->takes_builds_at = 0;
    }
    build_end(build, err);
}

/* For a failure that is not the recipe's. */
static void retry(struct build *build, const char *reason)
{
    if (build->record->attempts >= ATTEMPTS_MAX) {
        struct error err;
        error_set(&err, ERR_UNAVAILABLE, "the build failed %d times; at the last: %s", ATTEMPTS_MAX,
                  reason);
        runs_end(build, &err);
        return;
    }
    build_log_flush(build);
    build_log_say(build, "The build begins again, with the steps that are cached: %s", reason);
    build->record->state = BUILD_QUEUED;
    drop_run(build);
}

bool runs_stop_if_outdated(struct build *build)
{
    if (build->run == NULL) {
        return false;
    }
    bool is_running = build->record->state == BUILD_RUNNING;
    const char *given = is_running ? build->record->ceilings_digest : build->run->ceilings.hex;
    if (text_equal(given, digest_of_network(build).hex)) {
        return false;
    }
    if (is_running) {
        retry(build, "a ceiling, a profile or a secret of its network has changed");
    } else {
        drop_run(build); /* its order may be on its way */
    }
    return true;
}

/* ---- Following ---- */

static void conclude(struct build *build, const struct build_progress *progress)
{
    struct error err;
    if (!failure_check(&progress->failure, &err) && error_kind_of(err.code)->retryable) {
        retry(build, err.message);
    } else if (progress->failure.code != 0 ||
               !registry_publish(build->record, &progress->template, &err)) {
        runs_end(build, &err);
    } else {
        struct build_record record = *build->record;
        record.digest = progress->template.digest;
        host_remember(&build->node->host, record.digest);
        build_save(build, &record);
        runs_end(build, NULL);
    }
}

static bool may_pass(const struct error *err)
{
    return error_outcome_unknown(err) || err->code == ERR_UNAVAILABLE ||
           err->code == ERR_NOT_LEADER;
}

static void take_progress(struct build *build, const struct build_progress *progress)
{
    for (size_t i = 0; i < progress->lines.count; i++) {
        build_log_add(build, &progress->lines.items[i]);
    }
    build->record->next_line += progress->lines.count;
    build->record->step = progress->step;
    build_save(build, build->record);
    if (progress->finished) {
        conclude(build, progress);
    }
}

static void take_acceptance(struct build *build)
{
    struct build_record record = *build->record;
    record.state = BUILD_RUNNING;
    record.node = build->node->record->info.name;
    record.ceilings_digest = build->run->ceilings.hex;
    record.attempts++;
    record.next_line = 0;
    record.step = 0;
    record.started_at = record.started_at != 0 ? record.started_at : clock_unix_ms();
    build_save(build, &record);
}

static void on_answer(void *context, const void *reply, const struct error *err)
{
    struct run *run = context;
    struct build *build = run->build;
    if (free_if_dropped(run)) {
        return;
    }
    if (err != NULL && may_pass(err)) {
        timer_start(run->pause, REPEAT_PAUSE_MS);
        return;
    }
    if (err == NULL && build->record->state == BUILD_RUNNING) {
        take_progress(build, reply);
    } else if (err == NULL) {
        take_acceptance(build);
    } else if (err->code == ERR_NO_CAPACITY) {
        drop_run(build);
    } else if (err->code == ERR_NOT_FOUND) {
        retry(build, "its worker has restarted");
    } else {
        runs_end(build, err);
    }
    /* The worker forgets the lines that the next call passes, so they are saved first. */
    store_when_saved(advance, run);
}

/* ---- Ordering ---- */

/* A stock parent stands in the recipe by name, since each host has its own digest for it. */
static const char *parent_on(const struct node *node, const struct build_source *source)
{
    struct template_choice choice;
    struct error is_digest;
    bool is_stock =
        source->kind == SOURCE_TEMPLATE && template_parse(source->reference, &choice, &is_digest);
    if (!is_stock) {
        return source->reference;
    }
    const struct template_info *stock = template_on_host(&choice, node->host.info);
    return stock == NULL ? NULL : stock->digest;
}

static void send_order(struct run *run)
{
    struct build *build = run->build;
    AUTO_FREE struct egress_binding *binding =
        binding_for(build->record->tenant, &build->plan->network);
    struct build_stage stages[BUILD_STAGES_MAX];
    struct build_order order = {
        .build_id = build->record->id,
        .tenant = build->record->tenant,
        .recipe = build->plan->recipe,
        .egress = *binding,
        .needs_network = binding_needs_network(&build->plan->network),
    };
    order.recipe.stages.items = stages;
    for (size_t i = 0; i < order.recipe.stages.count; i++) {
        stages[i] = build->plan->recipe.stages.items[i];
        stages[i].source.reference = parent_on(build->node, &stages[i].source);
    }
    bus_call(build->node->orders, CALL_BUILD_TEMPLATE, &order, CALL_TIMEOUT_MS, on_answer, run);
}

static void advance(void *context)
{
    struct run *run = context;
    if (free_if_dropped(run)) {
        return;
    }
    const struct node *node = run->build->node;
    const struct build_record *record = run->build->record;
    if (runs_stop_if_outdated(run->build)) {
        free_if_dropped(run);
    } else if (node->connected && record->state == BUILD_RUNNING) {
        bus_call(node->orders, CALL_FOLLOW_BUILD,
                 &(struct build_cursor){record->id, record->next_line}, CALL_TIMEOUT_MS, on_answer,
                 run);
    } else if (node->connected) {
        send_order(run);
    } else if (node->silent_ms > settings.node_timeout_ms ||
               node_find(node->host.info->name) != node) {
        AUTO_FREE char *reason = text_format("its host %s was lost", node->host.info->name);
        retry(run->build, reason);
        free_if_dropped(run);
    } else {
        timer_start(run->pause, REPEAT_PAUSE_MS);
    }
}

/* ---- Choosing ---- */

static bool suits(const struct node *node, const struct build *build)
{
    bool is_able = clock_steady_ms() >= node->takes_builds_at;
    for (size_t i = 0; i < build->plan->recipe.stages.count; i++) {
        is_able &= parent_on(node, &build->plan->recipe.stages.items[i].source) != NULL;
    }
    return is_able;
}

/* By preference a host that has the template's last version, and so most of its layers. */
static struct node *choose_node(const struct build *build)
{
    static struct host *able[NODES_MAX];
    static size_t turn;
    size_t count = 0;
    for (size_t i = 0; i < node_count(); i++) {
        if (suits(node_at(i), build)) {
            able[count++] = &node_at(i)->host;
        }
    }
    struct error err;
    const struct template_record *last =
        registry_find(build->record->tenant, build->record->name, &err);
    struct sandbox_spec needs = build_needs(build->record);
    needs.network = build->plan->network;
    /* No pool serves a build, and no host has this id for a digest. */
    needs.built_digest = last != NULL ? last->versions.items[0].digest : build->record->id;
    struct placement placement;
    bool is_placed = placement_choose(able, count, turn++, &needs, &placement, &err);
    return is_placed ? (struct node *)placement.host : NULL;
}

static bool is_tenants_turn(const struct build_record *record)
{
    uint64_t running = 0;
    MAP_FOREACH(const struct build, other, builds_of(record->tenant)) {
        running += other->node != NULL ? 1 : 0;
    }
    struct sandbox_spec needs = build_needs(record);
    struct error over_quota;
    return running < settings.tenant_builds &&
           tenant_check_quota(record->tenant, &needs, &over_quota);
}

static bool check_viable(const struct build *build, struct error *err)
{
    const struct build_record *record = build->record;
    if (clock_unix_ms() > record->created_at + settings.build_timeout_ms) {
        return error_set(err, ERR_BUILD_FAILED, "the build was still %s after %" PRIu64 " seconds",
                         build_state_name(record->state), settings.build_timeout_ms / 1000);
    }
    return record->state != BUILD_QUEUED || !build->lost_credentials ||
           error_set(err, ERR_BUILD_FAILED,
                     "the broker restarted, and a registry's credentials are never stored: build "
                     "again");
}

void runs_dispatch(void)
{
    MAP_FOREACH(struct build, build, builds_open()) {
        struct error err;
        if (!check_viable(build, &err)) {
            runs_end(build, &err);
        } else if (build->record->state == BUILD_QUEUED && build->node == NULL &&
                   is_tenants_turn(build->record)) {
            struct node *node = choose_node(build);
            if (node != NULL) {
                begin_run(build, node);
            }
        }
    }
}

void runs_resume(void)
{
    MAP_FOREACH(struct build, build, builds_open()) {
        struct node *node = node_find(build->record->node);
        if (build->record->state == BUILD_RUNNING && node != NULL) {
            begin_run(build, node);
        } else if (build->record->state == BUILD_RUNNING) {
            build->record->state = BUILD_QUEUED;
        }
    }
}
