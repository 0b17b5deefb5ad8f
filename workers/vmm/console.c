#include "console.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"

enum {
    TAIL_SIZE = 16 * 1024, /* room for a whole report of a kernel fault, and for a panic after it */
    PIPE_CAPACITY = 64 * 1024,
    /* The pipe is emptied no more often, so a guest that floods its console slows only itself. */
    READ_INTERVAL_MS = 100,
};

struct console {
    int fd;
    uv_poll_t watch;
    struct timer *rest;
    struct buffer tail;
};

static void drain(struct console *console)
{
    struct buffer *tail = &console->tail;
    uint8_t chunk[TAIL_SIZE];
    for (size_t total = 0; total < PIPE_CAPACITY; total += sizeof(chunk)) {
        ssize_t got = read(console->fd, chunk, sizeof(chunk));
        if (got <= 0) {
            return;
        }
        buffer_append(tail, BYTES_OF(chunk, got));
        buffer_consume(tail, tail->size - MIN(tail->size, (size_t)TAIL_SIZE));
    }
}

static void on_readable(uv_poll_t *watch, int status, int events)
{
    struct console *console = watch->data;
    drain(console);
    uv_poll_stop(watch);
    timer_start(console->rest, READ_INTERVAL_MS);
}

static void watch_pipe(void *context)
{
    struct console *console = context;
    uv_poll_start(&console->watch, UV_READABLE, on_readable);
}

struct console *console_new(int fd)
{
    struct console *console = NEW(struct console);
    console->fd = fd;
    console->rest = timer_new(watch_pipe, console);
    uv_poll_init(uv_default_loop(), &console->watch, fd);
    console->watch.data = console;
    watch_pipe(console);
    return console;
}

static void on_closed(uv_handle_t *watch)
{
    struct console *console = watch->data;
    close(console->fd);
    buffer_free(&console->tail);
    free(console);
}

void console_free(struct console *console)
{
    if (console != NULL) {
        timer_free(console->rest);
        uv_close((uv_handle_t *)&console->watch, on_closed);
    }
}

/* Where a kernel first says that it is broken, or NULL. A fault may kill the agent and never lead
 * to a panic, and then its report ends in nothing but registers. */
static const char *find_first_fault(const char *text)
{
    /* A report of any kind is numbered in its heading, but some say more just before that. */
    static const char *const signs[] = {"kernel BUG at", "BUG: ", " [#1] ", "Kernel panic"};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        const char *found = strstr(text, signs[i]);
        if (found != NULL && (first == NULL || found < first)) {
            first = found;
        }
    }
    return first;
}

void console_excerpt(struct bytes output, size_t room, struct buffer *out)
{
    AUTO_BUFFER line = {0};
    bool after_gap = false;
    for (size_t i = 0; i < output.size; i++) {
        bool visible = isascii(output.data[i]) && isgraph(output.data[i]);
        if (visible) {
            buffer_append_text(&line, after_gap && line.size > 0 ? " " : "");
            buffer_append(&line, BYTES_OF(&output.data[i], 1));
        }
        after_gap = !visible;
    }
    const char *text = buffer_text(&line);
    const char *start = text + line.size - MIN(line.size, room);
    const char *fault = find_first_fault(text);
    if (fault != NULL && fault < start) {
        /* What led to it comes just before, and a stack trace after. */
        start = fault - MIN((size_t)(fault - text), room / 2);
    }
    buffer_append(out, BYTES_OF(start, strnlen(start, room)));
}

void console_explain(struct console *console, struct error *err)
{
    static const char joint[] = "; its last output: ";
    drain(console);
    size_t used = MIN(strlen(err->message) + strlen(joint), (size_t)ERROR_MESSAGE_MAX);
    AUTO_BUFFER excerpt = {0};
    console_excerpt(buffer_bytes(&console->tail), ERROR_MESSAGE_MAX - used, &excerpt);
    if (excerpt.size > 0) {
        log_debug("console: %s", buffer_text(&console->tail));
        error_set(err, err->code, "%s%s%s", err->message, joint, buffer_text(&excerpt));
    }
}
