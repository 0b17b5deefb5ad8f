/* Output is complete when the process has exited and its pipes are at their end. A background
 * child may hold them open for ever, so there is a second way: shortly after the exit, each pipe
 * is owed one last emptying, which the holder may take as long over as it likes. From then on the
 * pipes are read and their bytes dropped, so that the child neither blocks nor gets SIGPIPE. */
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"

enum {
    /* For output that a child passes on just after the exit, as in `command > >(tee log)`. */
    LATE_OUTPUT_MS = 200,
    /* Fewer switches between a busy writer and the agent. Also more than a terminal can hold. */
    LARGE_PIPE = 1 * MIB,
    BLOCKS_MAX = LARGE_PIPE / STREAM_CHUNK,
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
static struct iovec blocks[BLOCKS_MAX];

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

static void enlarge(struct source *source)
{
    if (!source->enlarged && fcntl(source->fd, F_GETPIPE_SZ) < LARGE_PIPE) {
        fcntl(source->fd, F_SETPIPE_SZ, LARGE_PIPE);
    }
    source->enlarged = true;
}

static void record_blocks(struct source *source, size_t size)
{
    struct feed *feed = source->output->feed;
    for (struct iovec *block = blocks; size > 0; block++) {
        size_t filled = MIN(size, STREAM_CHUNK);
        if (filled < STREAM_CHUNK / 2) {
            journal_append(feed_journal(feed), source->kind, BYTES_OF(block->iov_base, filled));
        } else {
            journal_adopt(feed_journal(feed), source->kind, TAKE(block->iov_base), filled);
            enlarge(source);
        }
        feed_publish(feed);
        size -= filled;
    }
}

/* A busy pipe is emptied by one call. Each call wakes the writer, and a switch to it and back costs
 * an emulator more than copying a block. */
static size_t prepare_blocks(const struct source *source)
{
    struct feed *feed = source->output->feed;
    bool is_busy = source->enlarged && feed != NULL;
    size_t count = is_busy && journal_is_within_budget(feed_journal(feed)) ? BLOCKS_MAX : 1;
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].iov_base == NULL) {
            blocks[i] = (struct iovec){memory_resize(NULL, STREAM_CHUNK), STREAM_CHUNK};
        }
    }
    return count;
}

/* Reads once. Returns how much came if there may be more at once, or else 0. */
static size_t read_blocks(struct source *source)
{
    struct output *output = source->output;
    if (output->feed != NULL && journal_is_full(feed_journal(output->feed))) {
        set_stalled(output, true);
        return 0;
    }
    size_t count = prepare_blocks(source);
    ssize_t size = readv(source->fd, blocks, (int)count);
    if (size < 0 && errno == EAGAIN) {
        source->owed = 0;
        return 0;
    }
    if (size <= 0) { /* a terminal's end is EIO */
        close_source(source);
        return 0;
    }
    source->owed -= MIN(source->owed, (size_t)size);
    if (output->feed != NULL) {
        record_blocks(source, (size_t)size);
    }
    return (size_t)size == count * STREAM_CHUNK || output->exited ? (size_t)size : 0;
}

static void read_source(struct source *source)
{
    size_t total = 0;
    size_t size = 0;
    do {
        size = read_blocks(source);
        total += size;
    } while (size > 0 && (total < LARGE_PIPE || source->owed > 0));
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
