#include "stdio_streams.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "interrupt.h"

enum {
    READ_SIZE = 64 * KIB,
    QUEUE_HIGH = 1 * MIB,
    PIECE_OVERHEAD = 256, /* so that tiny pieces cannot outweigh the limit */
};

void stdio_ensure_open(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
            abort();
        }
    }
}

/* Whoever shares the descriptor may have made it non-blocking. */
static bool wait_if_transient(int fd, short events)
{
    if (errno != EAGAIN && errno != EINTR) {
        return false;
    }
    poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1);
    return true;
}

static struct {
    uint8_t data[READ_SIZE];
    size_t size;
    void (*done)(void *context, struct bytes bytes, const struct error *err);
} input;

static bool read_stdin(void *unused, struct error *err)
{
    input.size = 0;
    do {
        ssize_t size = read(STDIN_FILENO, input.data, sizeof(input.data));
        if (size >= 0) {
            input.size = (size_t)size;
            return true;
        }
    } while (wait_if_transient(STDIN_FILENO, POLLIN));
    /* nohup leaves stdin open for writing only, to say that there is none. */
    return errno == EBADF || error_system(err, errno, "cannot read stdin");
}

static void on_read(void *context, const struct error *err)
{
    input.done(context, BYTES_OF(input.data, input.size), err);
}

void stdin_read(void (*done)(void *context, struct bytes bytes, const struct error *err),
                void *context)
{
    input.done = done;
    work_run(read_stdin, on_read, context);
}

struct piece {
    TAILQ_ENTRY(piece) link;
    int fd;
    struct buffer bytes;
};

static struct {
    TAILQ_HEAD(pieces, piece) queue; /* the first is with the thread pool */
    size_t weight;
    bool idle;
    bool failed;
    struct error failure;
    done_fn changed;
    void *context;
} output = {.queue = TAILQ_HEAD_INITIALIZER(output.queue), .idle = true};

static bool write_piece(void *context, struct error *err)
{
    const struct piece *piece = context;
    for (struct bytes rest = buffer_bytes(&piece->bytes); rest.size > 0;) {
        ssize_t written = write(piece->fd, rest.data, rest.size);
        if (written >= 0) {
            rest = bytes_after(rest, (size_t)written);
        } else if (!wait_if_transient(piece->fd, POLLOUT)) {
            bool reader_gone = errno == EPIPE || errno == ECONNRESET;
            error_system(err, errno, "cannot write the output");
            return error_detail(err, reader_gone ? READER_GONE : "");
        }
    }
    return true;
}

static void drop_first_piece(void)
{
    AUTO_FREE struct piece *piece = TAILQ_FIRST(&output.queue);
    TAILQ_REMOVE(&output.queue, piece, link);
    output.weight -= piece->bytes.size + PIECE_OVERHEAD;
    buffer_free(&piece->bytes);
}

static void on_written(void *context, const struct error *err)
{
    if (err != NULL) {
        output.failed = true;
        output.failure = *err;
    }
    do {
        drop_first_piece();
    } while (output.failed && !TAILQ_EMPTY(&output.queue));
    output.idle = TAILQ_EMPTY(&output.queue);
    if (!output.idle) {
        work_run(write_piece, on_written, TAILQ_FIRST(&output.queue));
    }
    if (output.changed != NULL && output.weight < QUEUE_HIGH) {
        output.changed(output.context, err);
    }
}

bool output_write(int fd, struct bytes bytes)
{
    if (output.failed) {
        return false;
    }
    struct piece *piece = TAILQ_LAST(&output.queue, pieces);
    if (piece == NULL || piece == TAILQ_FIRST(&output.queue) || piece->fd != fd) {
        piece = NEW(struct piece);
        piece->fd = fd;
        TAILQ_INSERT_TAIL(&output.queue, piece, link);
        output.weight += PIECE_OVERHEAD;
    }
    buffer_append(&piece->bytes, bytes);
    output.weight += bytes.size;
    if (output.idle) {
        output.idle = false;
        work_run(write_piece, on_written, piece);
    }
    return output.weight < QUEUE_HIGH;
}

void output_watch(done_fn changed, void *context)
{
    output.changed = changed;
    output.context = context;
}

bool output_flush(struct error *err)
{
    if (!wait_until(&output.idle, 0, err)) {
        return false;
    }
    if (output.failed) {
        *err = output.failure;
    }
    return !output.failed;
}
