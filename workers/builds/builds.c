#include "builds.h"

#include <inttypes.h>

#include "build.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/settings.h"
#include "recipe.h"
#include "registry.h"
#include "templates/thread.h"

enum {
    STEP_TIMEOUT_MS_DEFAULT = 30 * 60 * 1000,
    LEASE_MS = 60000,
    QUIET_ANSWER_MS = 3000,
    /* Gathers a burst of lines into one answer. */
    NEWS_ANSWER_MS = 25,
};

static struct map builds;
static size_t running;

bool builds_setup(struct error *err)
{
    return registry_setup(err) && shelf_setup(err);
}

/* ---- Progress ---- */

static void answer_follower(void *context)
{
    struct build *build = context;
    timer_stop(build->answer_timer);
    if (build->follower == NULL) {
        return;
    }
    AUTO_FREE struct build_line *lines = NEW_ARRAY(struct build_line, BUILD_LINES_PER_ANSWER_MAX);
    struct build_progress progress = {
        .lines = {lines, build_log_read(&build->log, lines)},
        .step = build->log.step,
    };
    progress.finished = build->has_ended && progress.lines.count == build->log.count;
    if (progress.finished && build->failure.code != 0) {
        progress.failure = failure_from_error(&build->failure);
    } else if (progress.finished) {
        progress.template = *build->result;
    }
    bus_answer(TAKE(build->follower), &progress, NULL);
}

static void on_news(void *context)
{
    struct build *build = context;
    if (build->log.count == 1) {
        timer_start(build->answer_timer, NEWS_ANSWER_MS);
    }
}

/* ---- The end ---- */

static void release(struct build *build)
{
    build_log_free(&build->log);
    timer_free(build->step_timer);
    timer_free(build->lease);
    timer_free(build->answer_timer);
    free(build->result);
    free(build->order);
    free(build);
}

static void stop(struct build *build, const struct error *why)
{
    if (!build->has_ended && !atomic_exchange(&build->is_stopped, true)) {
        build->failure = *why;
        box_abort(&build->box);
    }
}

static void on_step_timeout(void *context)
{
    struct build *build = context;
    struct error why;
    error_set(&why, ERR_BUILD_FAILED, "it did not finish in %" PRIu64 " s",
              build->step_timeout_ms / 1000);
    stop(build, &why);
}

static void drop(void *context)
{
    struct build *build = context;
    struct error why;
    error_set(&why, ERR_CANCELED, "the build was canceled");
    if (build->follower != NULL) {
        bus_answer(TAKE(build->follower), NULL, &why);
    }
    map_remove(&builds, build->order->build_id);
    build->is_dropped = true;
    timer_stop(build->lease);
    stop(build, &why);
    if (build->has_ended) {
        release(build);
    }
}

static void free_workings(struct build *build)
{
    shelf_release(&build->holds);
    map_clear(&build->sent);
    void **kept = (void **)build->kept.data;
    for (size_t i = 0; i < build->kept.size / sizeof(*kept); i++) {
        free(kept[i]);
    }
    buffer_free(&build->kept);
}

static void on_box_gone(void *context, const struct error *err)
{
    struct build *build = context;
    build->has_ended = true;
    running--;
    if (build->is_dropped) {
        release(build);
    } else {
        answer_follower(build);
    }
}

static void on_recipe_end(void *context, const struct error *err)
{
    struct build *build = context;
    timer_stop(build->step_timer);
    if (!atomic_exchange(&build->is_stopped, true) && err != NULL) {
        build->failure = *err;
    }
    if (build->failure.code != 0) {
        error_wrap(&build->failure, "%s", build->step_label);
        build_log_say(&build->log, build->failure.message);
        log_info("build %s has failed: %s", build->order->build_id, build->failure.message);
    }
    free_workings(build);
    box_close(&build->box, on_box_gone, build);
}

/* ---- For the recipe's thread ---- */

struct remark {
    struct build *build;
    const char *text;
    uint64_t step;
    uint64_t extra_ms;
};

static void say(struct wait *wait, void *context)
{
    const struct remark *remark = context;
    build_log_say(&remark->build->log, remark->text);
    wait_end(wait, NULL);
}

static void begin_step(struct wait *wait, void *context)
{
    const struct remark *remark = context;
    struct build *build = remark->build;
    uint64_t allowed_ms = build->order->recipe.step_timeout_ms;
    build->step_timeout_ms =
        (allowed_ms != 0 ? allowed_ms : STEP_TIMEOUT_MS_DEFAULT) + remark->extra_ms;
    timer_start(build->step_timer, build->step_timeout_ms);
    text_store(build->step_label, sizeof(build->step_label), remark->text);
    build->log.step = remark->step;
    say(wait, context);
}

bool build_begin_step(struct build *build, uint64_t number, const char *label, uint64_t extra_ms,
                      struct error *err)
{
    return thread_wait(begin_step, &(struct remark){build, label, number, extra_ms}, err);
}

void build_say(struct build *build, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    struct error stopped;
    thread_wait(say, &(struct remark){.build = build, .text = text}, &stopped);
}

void *build_keep(struct build *build, void *memory)
{
    buffer_append(&build->kept, BYTES_OF(&memory, sizeof(memory)));
    return memory;
}

/* ---- Orders ---- */

static bool follow_recipe(void *context, struct error *err)
{
    return recipe_follow(context, err);
}

static void begin(const struct build_order *order)
{
    struct build *build = NEW(struct build);
    build->order = MESSAGE_COPY(build_order, order);
    build->right.build_id = build->order->build_id;
    build_log_init(&build->log, on_news, build);
    build->box = (struct box){.order = build->order, .log = &build->log};
    build->step_timer = timer_new(on_step_timeout, build);
    build->lease = timer_new(drop, build);
    build->answer_timer = timer_new(answer_follower, build);
    timer_start(build->lease, LEASE_MS);
    map_put(&builds, order->build_id, build);
    running++;
    thread_run(follow_recipe, &build->is_stopped, on_recipe_end, build);
}

static bool admit(const struct build_order *order, struct error *err)
{
    if (running >= settings.max_builds) {
        return error_set(err, ERR_NO_CAPACITY, "this host runs %zu builds, which is its limit",
                         running);
    }
    return (!text_is_empty(order->build_id) ||
            error_invalid(err, "build_id", "a build needs an id")) &&
           recipe_check(&order->recipe, err);
}

static struct digest digest_of_order(const struct build_order *order)
{
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(build_order, order, &encoded);
    return digest_sha256(buffer_bytes(&encoded));
}

/* A broker repeats an order only until it is answered. Any other with the same id is a new attempt,
 * perhaps under new ceilings, and the DROP_BUILD of the last one was lost. */
static bool is_repeat(const struct build *build, const struct build_order *order)
{
    return !build->was_followed &&
           text_equal(digest_of_order(build->order).hex, digest_of_order(order).hex);
}

void builds_serve_order(struct bus_exchange *exchange, const void *request)
{
    const struct build_order *order = request;
    struct build *known = map_get(&builds, order->build_id);
    if (known != NULL && !is_repeat(known, order)) {
        drop(TAKE(known));
    }
    struct error err;
    if (known == NULL) {
        if (!admit(order, &err)) {
            bus_answer(exchange, NULL, &err);
            return;
        }
        begin(order);
    }
    bus_answer(exchange, &(struct nothing){}, NULL);
}

void builds_serve_follow(struct bus_exchange *exchange, const void *request)
{
    const struct build_cursor *cursor = request;
    struct build *build = map_get(&builds, cursor->build_id);
    if (build == NULL) {
        struct error err;
        error_set(&err, ERR_NOT_FOUND, "this host has no build %s", cursor->build_id);
        bus_answer(exchange, NULL, &err);
        return;
    }
    answer_follower(build);
    build_log_forget(&build->log, cursor->next_line);
    build->follower = exchange;
    build->was_followed = true;
    timer_start(build->lease, LEASE_MS);
    uint64_t delay_ms = build->log.count > 0 ? NEWS_ANSWER_MS : QUIET_ANSWER_MS;
    timer_start(build->answer_timer, build->has_ended ? 0 : delay_ms);
}

static void answer_drop(void *exchange, const struct error *err)
{
    bus_answer(exchange, &(struct nothing){}, NULL);
}

/* The answer tells the broker that no step has the build's secrets and policy any more. */
void builds_serve_drop(struct bus_exchange *exchange, const void *request)
{
    const struct build_cursor *cursor = request;
    struct build *build = map_get(&builds, cursor->build_id);
    if (build == NULL) {
        answer_drop(exchange, NULL);
        return;
    }
    AUTO_FREE char *sandbox_id = text_copy(build->box.sandbox_id);
    drop(build);
    box_end_sandbox(sandbox_id, answer_drop, exchange);
}
