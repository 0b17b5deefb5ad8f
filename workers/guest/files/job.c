#include "job.h"

#include <sys/param.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "path.h"

enum {
    ALL_BATCHES_MAX = 8 * MIB,
};

struct runner {
    struct job job;
    const struct job_kind *kind;
    struct stream *stream;
    struct buffer arriving; /* fills while a step works on `working` */
    struct buffer working;
    bool batch_is_full; /* and so the stream is paused */
    bool saw_eof;
    bool on_pool;
    bool released;
    bool failed;
    struct error failure;
};

static size_t runner_count;

static void advance(struct runner *runner);

static size_t batch_size(void)
{
    return MAX(MIN(ALL_BATCHES_MAX / runner_count, JOB_BATCH_MAX), STREAM_CHUNK);
}

static void runner_free(struct runner *runner)
{
    outbox_free(&runner->job.parts);
    buffer_free(&runner->job.data);
    buffer_free(&runner->arriving);
    buffer_free(&runner->working);
    free((void *)runner->job.request);
    free(runner->job.path);
    free(runner->job.state);
    free(runner);
    runner_count--;
}

static void fail(struct runner *runner, const struct error *err)
{
    if (!runner->failed) {
        runner->failed = true;
        runner->failure = *err;
    }
}

static bool release(void *context, struct error *err)
{
    struct runner *runner = context;
    if (runner->kind->release != NULL) {
        runner->kind->release(&runner->job);
    }
    runner->released = true;
    return true;
}

static bool step(void *context, struct error *err)
{
    struct runner *runner = context;
    bool succeeded = runner->kind->step(&runner->job, err);
    runner->job.is_first_step = false;
    if (!succeeded || runner->job.finished) {
        release(runner, err);
    }
    return succeeded;
}

static void on_worked(void *context, const struct error *err)
{
    struct runner *runner = context;
    runner->on_pool = false;
    if (err != NULL) {
        fail(runner, err);
    }
    advance(runner);
}

static void run_on_pool(struct runner *runner, work_fn work)
{
    runner->on_pool = true;
    runner->job.batch = batch_size();
    work_run(work, on_worked, runner);
}

static void hand_over_input(struct runner *runner)
{
    struct buffer spent = runner->working;
    buffer_consume(&spent, spent.size);
    runner->working = runner->arriving;
    runner->arriving = spent;
    runner->job.input = buffer_bytes(&runner->working);
    runner->job.input_ended = runner->saw_eof;
    runner->batch_is_full = false;
    stream_resume(runner->stream);
}

/* Sends no more than the stream has room for, which saves it a copy. True if all has gone. */
static bool send_output(struct runner *runner)
{
    struct buffer *data = &runner->job.data;
    struct part part;
    while (stream_is_writable(runner->stream) && outbox_take(&runner->job.parts, &part)) {
        stream_send(runner->stream, part.kind, part.bytes);
    }
    while (data->size > 0 && stream_is_writable(runner->stream)) {
        size_t size = MIN(data->size, STREAM_CHUNK);
        stream_send_data(runner->stream, BYTES_OF(data->data, size));
        buffer_consume(data, size);
    }
    return outbox_size(&runner->job.parts) == 0 && data->size == 0;
}

static void end(struct runner *runner)
{
    if (!runner->released) {
        run_on_pool(runner, release);
        return;
    }
    stream_close(runner->stream, runner->failed ? &runner->failure : NULL);
    runner_free(runner);
}

static void advance(struct runner *runner)
{
    if (runner->on_pool || (!runner->failed && !send_output(runner))) {
        return;
    }
    if (runner->failed || runner->job.finished) {
        end(runner);
    } else if (!runner->kind->takes_input) {
        /* The next batch is made while the last is still on its way. */
        run_on_pool(runner, step);
    } else if (runner->saw_eof || runner->batch_is_full) {
        hand_over_input(runner);
        run_on_pool(runner, step);
    }
}

static void on_part(void *context, const struct part *part)
{
    struct runner *runner = context;
    if (!runner->kind->takes_input || runner->saw_eof) {
        return;
    }
    if (part->kind == PART_DATA) {
        buffer_append(&runner->arriving, part->bytes);
    } else if (part->kind == PART_EOF) {
        runner->saw_eof = true;
    }
    if (runner->arriving.size >= batch_size()) {
        runner->batch_is_full = true;
        stream_pause(runner->stream);
    }
    advance(runner);
}

static void on_drain(void *context)
{
    advance(context);
}

static void on_end(void *context, const struct error *err)
{
    struct runner *runner = context;
    struct error gone;
    error_set(&gone, ERR_CANCELED, "the caller has gone");
    fail(runner, &gone);
    advance(runner);
}

void job_start(const struct job_kind *kind, struct stream *stream, const void *request,
               const struct file_place *place)
{
    static const struct stream_handler handler = {on_part, on_drain, on_end};

    struct runner *runner = NEW(struct runner);
    runner_count++;
    struct error err;
    runner->job.path = path_of_place(place, &runner->job.user, &err);
    if (runner->job.path == NULL) {
        stream_close(stream, &err);
        runner_free(runner);
        return;
    }
    runner->kind = kind;
    runner->stream = stream;
    runner->job.request = message_copy(kind->request_type(), request);
    runner->job.state = kind->state_size > 0 ? memory_new(1, kind->state_size) : NULL;
    runner->job.is_first_step = true;
    stream_set_handler(stream, &handler, runner);
    run_on_pool(runner, step);
}
