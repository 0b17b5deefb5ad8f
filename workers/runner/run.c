#include "run.h"

#include "common/blob/object.h"
#include "common/core/memory.h"
#include "network/link.h"
#include "sandboxes/network.h"

enum {
    REPEAT_PAUSE_MS = 100,
};

void run_report(struct run *run)
{
    if (run->waiter != NULL) {
        timer_stop(run->answer_timer);
        bus_answer(TAKE(run->waiter), &run->progress,
                   run->breakdown.code != 0 ? &run->breakdown : NULL);
    }
}

static void on_answer_due(void *run)
{
    run_report(run);
}

void run_go(struct run *run, void (*step)(struct run *run))
{
    stream_close(TAKE(run->stream), NULL);
    timer_stop(run->pause);
    run->step = step;
    if (run->breakdown.code == 0) {
        step(run);
    }
}

static void repeat_step(void *context)
{
    struct run *run = context;
    run_go(run, run->step);
}

void run_refuse(struct run *run, const struct error *err)
{
    run->problem = *err;
    run->progress = (struct job_progress){true, .failure = failure_from_error(&run->problem)};
    run_go(run, run_report);
}

/* Whatever its cause, the broker must take it for final, not for a call to repeat. */
void run_break_down(struct run *run, const struct error *err)
{
    error_set(&run->breakdown, ERR_INTERNAL, "%s", err->message);
    stream_close(TAKE(run->stream), NULL);
    run_report(run);
}

bool run_call(struct run *run, enum method method, const void *request,
              const struct stream_handler *handler)
{
    const struct sandbox *sandbox = map_get(&sandboxes, run->order->sandbox_id);
    if (sandbox != NULL && sandbox->state == STATE_RUNNING) {
        AUTO_BUFFER body = {0};
        message_encode(method_kind_of(method)->request(), request, &body);
        run->stream = vm_open_stream(sandbox->vm, method, buffer_bytes(&body));
    }
    if (run->stream == NULL) {
        timer_start(run->pause, REPEAT_PAUSE_MS);
        return false;
    }
    stream_set_handler(run->stream, handler, run);
    return true;
}

bool run_repeats_after(struct run *run, const struct error *err)
{
    const struct sandbox *sandbox = map_get(&sandboxes, run->order->sandbox_id);
    bool is_reachable = sandbox != NULL && sandbox->state == STATE_RUNNING && sandbox->end == NULL;
    if (err == NULL || (is_reachable && !error_outcome_unknown(err) && err->code != ERR_PROTOCOL)) {
        return false;
    }
    stream_close(TAKE(run->stream), NULL);
    timer_start(run->pause, REPEAT_PAUSE_MS);
    return true;
}

void run_keep(struct run *run, struct bytes bytes)
{
    if (!spool_add(&run->spool, bytes) && run->stream != NULL) {
        stream_pause(run->stream);
    }
}

static void on_spool_idle(void *context, const struct error *err)
{
    struct run *run = context;
    if (err != NULL) {
        run_break_down(run, err);
    } else if (run->awaits_spool) {
        run->awaits_spool = false;
        repeat_step(run);
    } else if (run->stream != NULL) {
        stream_resume(run->stream);
    }
}

/* A job whose log cannot be had has finished all the same. */
static void finish(void *context, const void *answer, const struct error *err)
{
    struct run *run = context;
    if (answer != NULL) {
        run->egress = MESSAGE_COPY(egress_answer, answer);
        run->progress.egress_log = run->egress->log;
    }
    run->progress.finished = true;
    run_go(run, run_report);
}

static void read_egress_log(struct run *run)
{
    const struct sandbox *sandbox = map_get(&sandboxes, run->order->sandbox_id);
    struct egress_order question = {.verb = EGRESS_READ_LOG};
    struct error err;
    if (sandbox == NULL || !sandbox_network_ask(sandbox, &question, finish, run, &err)) {
        finish(run, NULL, NULL);
    }
}

static void on_uploaded(void *context, const struct error *err)
{
    struct run *run = context;
    run->is_in_store = false;
    if (err != NULL) {
        run_break_down(run, err);
    } else {
        run_go(run, read_egress_log);
    }
}

void run_upload(struct run *run)
{
    run->awaits_spool = run->spool.is_busy;
    run->progress.room_wanted = run->spool.size > run->order->archive_room ? run->spool.size : 0;
    if (run->progress.room_wanted > 0) {
        run_report(run);
    } else if (!run->awaits_spool) {
        run->is_in_store = true;
        blob_upload(&run->order->archive, run->spool.path, on_uploaded, run);
    }
}

static void begin(struct run *run)
{
    run->output_offset = run->spool.output_offset;
    run_go(run, run->order->input_size > 0 ? run_write_files : run_command);
}

struct run *run_start(const struct job_order *order, char *spool_path)
{
    struct run *run = NEW(struct run);
    run->order = MESSAGE_COPY(job_order, order);
    run->answer_timer = timer_new(on_answer_due, run);
    run->pause = timer_new(repeat_step, run);
    run->step = begin;
    run->awaits_spool = true;
    run->spool.path = spool_path;
    run->spool.on_idle = on_spool_idle;
    run->spool.context = run;
    spool_open(&run->spool);
    return run;
}

void run_free(struct run *run)
{
    stream_close(run->stream, NULL);
    timer_free(run->answer_timer);
    timer_free(run->pause);
    spool_close(&run->spool);
    run_forget_artifacts(run);
    egress_link_forget(run);
    free(run->egress);
    free(run->folder);
    free(run->input);
    free(run->order);
    free(run);
}
