/* A part that the pipe cannot take at once is set aside, and its stream is paused and queued. So
 * the agent keeps at most one part for each stream, and the sender feels the process's pace. */
#include "input.h"

#include <errno.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/list.h"
#include "common/core/memory.h"
#include "terminal.h"

struct writer {
    TAILQ_ENTRY(writer) link;
    TAILQ_ENTRY(writer) queue_link;
    struct input *input; /* NULL once the process has exited */
    struct stream *stream;
    bool queued;
    bool at_eof;
    struct buffer unwritten;
};

struct input {
    uv_poll_t *watcher; /* NULL once closed */
    int fd;
    bool is_terminal;
    TAILQ_HEAD(, writer) writers;
    TAILQ_HEAD(, writer) queue;
};

static void dequeue(struct writer *writer)
{
    if (writer->queued) {
        TAILQ_REMOVE(&writer->input->queue, writer, queue_link);
        writer->queued = false;
    }
}

static void close_writer(struct writer *writer, const struct error *err)
{
    if (writer->input != NULL) {
        dequeue(writer);
        TAILQ_REMOVE(&writer->input->writers, writer, link);
    }
    stream_close(writer->stream, err);
    buffer_free(&writer->unwritten);
    free(writer);
}

static void on_watcher_closed(uv_handle_t *watcher)
{
    free(watcher);
}

static void close_descriptor(struct input *input)
{
    if (input->watcher != NULL) {
        uv_close((uv_handle_t *)TAKE(input->watcher), on_watcher_closed);
        descriptor_release(&input->fd);
    }
}

/* Writes what the pipe will take, and leaves the rest in `bytes`. */
static bool write_some(struct input *input, struct bytes *bytes, struct error *err)
{
    if (input == NULL) {
        return error_set(err, ERR_NO_PROCESS, "the process has exited");
    }
    ssize_t written = input->fd < 0 ? -1 : write(input->fd, bytes->data, bytes->size);
    if (input->fd < 0 || (written < 0 && errno != EAGAIN)) {
        return error_set(err, ERR_CONFLICT, "the process's stdin is closed");
    }
    *bytes = bytes_after(*bytes, written < 0 ? 0 : (size_t)written);
    return true;
}

static void acknowledge(struct writer *writer)
{
    dequeue(writer);
    if (stream_send(writer->stream, PART_ACK, NO_BYTES)) {
        stream_resume(writer->stream);
    } else {
        stream_pause(writer->stream);
    }
}

/* The writer's turn has come. Returns how many bytes must wait; if none, the writer may be gone. */
static size_t take_turn(struct writer *writer, struct bytes bytes)
{
    struct error err;
    if (writer->at_eof) {
        if (writer->input != NULL) {
            close_descriptor(writer->input);
        }
        acknowledge(writer);
        close_writer(writer, NULL);
        return 0;
    }
    if (!write_some(writer->input, &bytes, &err)) {
        close_writer(writer, &err);
        return 0;
    }
    if (bytes.size == 0) {
        buffer_free(&writer->unwritten);
        acknowledge(writer);
    }
    return bytes.size;
}

static void serve_queue(struct input *input)
{
    struct writer *writer = NULL;
    TAILQ_FOREACH_SAFE(writer, &input->queue, queue_link, next) {
        size_t left = take_turn(writer, buffer_bytes(&writer->unwritten));
        if (left > 0) {
            buffer_consume(&writer->unwritten, writer->unwritten.size - left);
            return;
        }
    }
    if (input->watcher != NULL) {
        uv_poll_stop(input->watcher);
    }
}

static void on_writable(uv_poll_t *watcher, int status, int events)
{
    struct input *input = watcher->data;
    /* A terminal that nobody has open takes nothing more, yet would raise events for ever. */
    if (status < 0 || (events & UV_DISCONNECT) != 0) {
        close_descriptor(input);
    }
    serve_queue(input);
}

static void enqueue(struct writer *writer, struct bytes bytes)
{
    buffer_append(&writer->unwritten, bytes);
    writer->queued = true;
    TAILQ_INSERT_TAIL(&writer->input->queue, writer, queue_link);
    stream_pause(writer->stream);
    uv_poll_start(writer->input->watcher, UV_WRITABLE | UV_DISCONNECT, on_writable);
}

static void on_part(void *context, const struct part *part)
{
    struct writer *writer = context;
    struct input *input = writer->input;
    if (part->kind != PART_DATA && part->kind != PART_EOF) {
        return;
    }
    writer->at_eof = part->kind == PART_EOF;
    if (writer->at_eof && input != NULL && input->is_terminal) {
        struct error err;
        error_invalid(&err, "stdin", "a terminal's input cannot be closed: send Ctrl-D (0x04)");
        close_writer(writer, &err);
    } else if (input != NULL && !TAILQ_EMPTY(&input->queue)) {
        enqueue(writer, part->bytes);
    } else {
        size_t left = take_turn(writer, part->bytes);
        if (left > 0) {
            enqueue(writer, bytes_after(part->bytes, part->bytes.size - left));
        }
    }
}

static void on_drain(void *context)
{
    struct writer *writer = context;
    if (!writer->queued) {
        stream_resume(writer->stream);
    }
}

static void on_end(void *context, const struct error *err)
{
    close_writer(context, NULL);
}

static const struct stream_handler writer_handler = {
    .on_part = on_part,
    .on_drain = on_drain,
    .on_end = on_end,
};

void input_attach(struct input *input, struct stream *stream)
{
    struct writer *writer = NEW(struct writer);
    writer->input = input;
    writer->stream = stream;
    TAILQ_INSERT_TAIL(&input->writers, writer, link);
    stream_set_handler(stream, &writer_handler, writer);
}

struct input *input_new(int fd, bool is_terminal)
{
    struct input *input = NEW(struct input);
    input->fd = fd;
    input->is_terminal = is_terminal;
    TAILQ_INIT(&input->writers);
    TAILQ_INIT(&input->queue);
    input->watcher = NEW(uv_poll_t);
    uv_poll_init(uv_default_loop(), input->watcher, fd);
    input->watcher->data = input;
    return input;
}

void input_free(struct input *input)
{
    if (input == NULL) {
        return;
    }
    /* An idle stream stays open: an error now could overtake the ACK that it has earned. */
    struct writer *writer = NULL;
    TAILQ_FOREACH_SAFE(writer, &input->writers, link, next) {
        bool was_queued = writer->queued;
        dequeue(writer);
        writer->input = NULL;
        if (was_queued) {
            take_turn(writer, buffer_bytes(&writer->unwritten));
        }
    }
    close_descriptor(input);
    free(input);
}

bool input_resize(struct input *input, const struct terminal_size *size, struct error *err)
{
    if (input == NULL || !input->is_terminal) {
        return error_invalid(err, "pty", "the process has no terminal");
    }
    return terminal_resize(input->fd, size, err);
}
