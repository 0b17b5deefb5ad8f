#include "runner.h"

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "common/host/id.h"
#include "run.h"
#include "sandboxes/sandbox.h"
#include "store/folders.h"

enum {
    ANSWER_HOLD_MS = 4000,
    REVIEW_MS = 100,
};

static struct map runs;      /* by sandbox */
static struct map inherited; /* sandbox -> its id, for the spools that no order has claimed yet */
static char *spool_folder;
static struct timer *review_timer;

static bool check_alive(const char *sandbox_id, struct error *err)
{
    const struct sandbox *sandbox = map_get(&sandboxes, sandbox_id);
    if (sandbox == NULL || !id_is_valid(sandbox_id, "sbx_")) {
        return sandbox_unknown(sandbox_id, err);
    }
    return !sandbox_has_ended(sandbox) || sandbox_refusal(sandbox, err);
}

static char *spool_path(const char *sandbox_id)
{
    return text_format("%s/%s", spool_folder, sandbox_id);
}

/* A run lasts as long as its sandbox, so that a repeated order gets the same outcome. */
static void review(void *context)
{
    struct error err;
    MAP_FOREACH(struct run, run, &runs) {
        if (!run->spool.is_busy && !run->is_in_store &&
            !check_alive(run->order->sandbox_id, &err)) {
            run_break_down(run, &err);
            map_remove(&runs, run->order->sandbox_id);
            run_free(run);
        }
    }
    MAP_FOREACH(char, id, &inherited) {
        if (!check_alive(id, &err)) {
            folder_discard(spool_path(id));
            free(map_remove(&inherited, id));
        }
    }
    if (map_count(&runs) + map_count(&inherited) == 0) {
        timer_stop(review_timer);
    }
}

void runner_serve(struct bus_exchange *exchange, const void *request)
{
    const struct job_order *order = request;
    struct run *run = map_get(&runs, order->sandbox_id);
    struct error err;
    if (run == NULL && !check_alive(order->sandbox_id, &err)) {
        bus_answer(exchange, NULL, &err);
        return;
    }
    if (run == NULL) {
        if (map_count(&runs) == 0) {
            timer_repeat(review_timer, REVIEW_MS);
        }
        free(map_remove(&inherited, order->sandbox_id));
        run = run_start(order, spool_path(order->sandbox_id));
        map_put(&runs, order->sandbox_id, run);
    } else {
        run_report(run);
        free(run->order);
        run->order = MESSAGE_COPY(job_order, order);
    }
    run->waiter = exchange;
    timer_start(run->answer_timer, ANSWER_HOLD_MS);
    if (run->progress.finished || run->breakdown.code != 0) {
        run_report(run);
    } else if (run->progress.room_wanted > 0) {
        run_go(run, run_upload);
    }
}

static bool inherit(void *context, const char *name, struct error *err)
{
    map_put(&inherited, name, text_copy(name));
    return true;
}

bool runner_setup(struct error *err)
{
    spool_folder = text_format("%s/jobs", folders.state);
    review_timer = timer_new(review, NULL);
    timer_repeat(review_timer, REVIEW_MS);
    return folder_make(spool_folder, 0700, err) && folder_visit(spool_folder, inherit, NULL, err);
}
