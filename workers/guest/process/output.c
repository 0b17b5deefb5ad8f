/* Output is complete when the process has exited and its pipes are at their end. A background
 * child may hold them open for ever, so there is a second way: shortly after the exit, each pipe
 * is owed one last emptying, which the holder may take as long over as it likes. From then on the
 * pipes are read and their bytes dropped, so that the child neither blocks nor gets SIGPIPE. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"

enum {
    /* For output that a child passes on just after the exit, as in `command > >(tee log)`. */
    LATE_OUTPUT_MS = 200,
    /* Fewer switches between a busy writer and the agent. Also more than a terminal can hold. */
    LARGE_PIPE = 1 * MIB,
    READS_PER_TURN = LARGE_PIPE / STREAM_CHUNK,
};

struct source {
    uv_poll_t watcher;
    struct output *output;
    enum part_kind kind;
    int fd;
    bool enlarged;
    size_t owed; /* at most this much must still be read, unless the pipe turns out empty */
};

struct output {
    struct source *sources[2]; /* NULL once at their end */
    struct feed *feed;         /* NULL once complete */
    bool stalled;
    bool exited;
    bool late;
    struct timer *late_timer;
    struct task check;
    task_fn on_complete;
    void *context;
};

/* Every read goes here. A journal keeps a well-filled block, which saves a copy. */
static uint8_t *block;

static void on_readable(uv_poll_t *watcher, int status, int events);
static void check_progress(void *context);

static void on_source_closed(uv_handle_t *watcher)
{
    free(watcher->data);
}

static void close_source(struct source *source)
{
    struct output *output = source->output;
    output->sources[output->sources[0] == source ? 0 : 1] = NULL;
    uv_close((uv_handle_t *)&source->watcher, on_source_closed);
    close(source->fd);
}

static void set_stalled(struct output *output, bool stalled)
{
    if (output->stalled == stalled) {
        return;
    }
    output->stalled = stalled;
    for (size_t i = 0; i < COUNT_OF(output->sources); i++) {
        if (output->sources[i] != NULL && stalled) {
            uv_poll_stop(&output->sources[i]->watcher);
        } else if (output->sources[i] != NULL) {
            uv_poll_start(&output->sources[i]->watcher, UV_READABLE, on_readable);
        }
    }
}

static void record_block(struct source *source, size_t size)
{
    struct feed *feed = source->output->feed;
    if (size < STREAM_CHUNK / 2) {
        journal_append(feed_journal(feed), source->kind, BYTES_OF(block, size));
    } else {
        journal_adopt(feed_journal(feed), source->kind, TAKE(block), size);
        if (!source->enlarged && fcntl(source->fd, F_GETPIPE_SZ) < LARGE_PIPE) {
            fcntl(source->fd, F_SETPIPE_SZ, LARGE_PIPE);
        }
        source->enlarged = true;
    }
    feed_publish(feed);
}

/* Reads once, and returns whether there may be more at once. */
static bool read_block(struct source *source)
{
    struct output *output = source->output;
    if (output->feed != NULL && journal_is_full(feed_journal(output->feed))) {
        set_stalled(output, true);
        return false;
    }
    if (block == NULL) {
        block = memory_resize(NULL, STREAM_CHUNK);
    }
    ssize_t size = read(source->fd, block, STREAM_CHUNK);
    if (size < 0 && errno == EAGAIN) {
        source->owed = 0;
        return false;
    }
    if (size <= 0) { /* a terminal's end is EIO */
        close_source(source);
        return false;
    }
    source->owed -= MIN(source->owed, (size_t)size);
    if (output->feed != NULL) {
        record_block(source, (size_t)size);
    }
    return size == STREAM_CHUNK || output->exited;
}

static void read_source(struct source *source)
{
    int reads = 0;
    while (read_block(source) && (++reads < READS_PER_TURN || source->owed > 0)) {
    }
}

static bool is_at_end(const struct output *output)
{
    return output->sources[0] == NULL && output->sources[1] == NULL;
}

static bool is_complete(const struct output *output)
{
    for (size_t i = 0; i < COUNT_OF(output->sources); i++) {
        if (output->sources[i] != NULL && (!output->late || output->sources[i]->owed > 0)) {
            return false;
        }
    }
    return output->exited;
}

static void conclude(struct output *output)
{
    if (output->feed != NULL && is_complete(output)) {
        output->feed = NULL;
        set_stalled(output, false);
        timer_free(TAKE(output->late_timer));
        task_cancel(&output->check);
        output->on_complete(output->context);
    }
    if (output->feed == NULL && is_at_end(output)) {
        free(output);
    }
}

static void on_readable(uv_poll_t *watcher, int status, int events)
{
    struct source *source = watcher->data;
    struct output *output = source->output;
    read_source(source);
    conclude(output);
}

/* An empty pipe raises no event, so it has to be tried. */
static void check_progress(void *context)
{
    struct output *output = context;
    for (size_t i = 0; i < COUNT_OF(output->sources); i++) {
        if (output->sources[i] != NULL) {
            read_source(output->sources[i]);
        }
    }
    conclude(output);
}

static void on_room(void *context)
{
    struct output *output = context;
    if (output->stalled && output->late) {
        task_defer(&output->check, check_progress, output);
    }
    set_stalled(output, false);
}

static void on_late(void *context)
{
    struct output *output = context;
    output->late = true;
    for (size_t i = 0; i < COUNT_OF(output->sources); i++) {
        if (output->sources[i] != NULL) {
            int capacity = fcntl(output->sources[i]->fd, F_GETPIPE_SZ);
            output->sources[i]->owed = capacity > 0 ? (size_t)capacity : LARGE_PIPE;
        }
    }
    check_progress(output);
}

static struct source *open_source(struct output *output, int fd, enum part_kind kind)
{
    if (fd < 0) {
        return NULL;
    }
    struct source *source = NEW(struct source);
    *source = (struct source){.output = output, .kind = kind, .fd = fd};
    uv_poll_init(uv_default_loop(), &source->watcher, fd);
    source->watcher.data = source;
    uv_poll_start(&source->watcher, UV_READABLE, on_readable);
    return source;
}

struct output *output_new(int stdout_fd, int stderr_fd, struct feed *feed)
{
    struct output *output = NEW(struct output);
    output->feed = feed;
    output->sources[0] = open_source(output, stdout_fd, PART_STDOUT);
    output->sources[1] = open_source(output, stderr_fd, PART_STDERR);
    feed_set_writer(feed, on_room, output);
    return output;
}

void output_finish(struct output *output, task_fn on_complete, void *context)
{
    output->exited = true;
    output->on_complete = on_complete;
    output->context = context;
    if (!is_at_end(output)) {
        output->late_timer = timer_new(on_late, output);
        timer_start(output->late_timer, LATE_OUTPUT_MS);
    }
    task_defer(&output->check, check_progress, output);
}
