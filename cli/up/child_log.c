#include "child_log.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"

enum {
    READ_SIZE = 64 * 1024, /* all that a pipe holds */
    LOG_FILE_MODE = 0600,
};

static bool is_echoing = true;

struct child_log {
    uv_poll_t poll;
    int read_end;
    int write_end;

    char *path;
    int file;
    size_t file_size;
    bool file_is_failing;

    struct buffer unfinished_line;
    char last_line[CHILD_LOG_LINE_MAX + 1];
    bool last_line_is_fresh;
};

static bool open_file(struct child_log *log, struct error *err)
{
    log->file = open(log->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, LOG_FILE_MODE);
    off_t size = log->file < 0 ? -1 : lseek(log->file, 0, SEEK_END);
    if (size < 0) {
        return error_system(err, errno, "cannot open %s", log->path);
    }
    log->file_size = (size_t)size;
    return true;
}

static bool append(struct child_log *log, struct bytes lines, struct error *err)
{
    if (log->file_size + lines.size > CHILD_LOG_FILE_MAX) {
        AUTO_FREE char *older = text_format("%s.1", log->path);
        if (rename(log->path, older) != 0 && errno != ENOENT) {
            return error_system(err, errno, "cannot rename it");
        }
        descriptor_release(&log->file);
        if (!open_file(log, err)) {
            return false;
        }
    }
    log->file_size += lines.size;
    return file_write_all(log->file, lines, err);
}

/* A full disk costs lines of the log, and never stops the child. */
static void store(struct child_log *log, struct bytes lines)
{
    struct error err;
    bool stored = append(log, lines, &err);
    if (!stored && !log->file_is_failing) {
        log_warn("lines of %s are being lost: %s", log->path, err.message);
    }
    log->file_is_failing = !stored;
}

/* A line of common/core/log.h begins with a time without spaces and a level, in either format. */
static bool is_warning_or_error(const char *line)
{
    if (text_after(line, "{\"time\":") != NULL) {
        const char *field = strchr(line, ',');
        return text_after(field, ",\"level\":\"warn\"") != NULL ||
               text_after(field, ",\"level\":\"error\"") != NULL;
    }
    const char *level = strchr(line, ' ');
    return level != NULL && fnmatch("[0-9]*Z *", line, 0) == 0 &&
           (text_after(level, " warn ") != NULL || text_after(level, " error ") != NULL);
}

static void notice_line(struct child_log *log, struct bytes line)
{
    if (line.size == 0) {
        return;
    }
    memcpy(log->last_line, line.data, line.size);
    log->last_line[line.size] = '\0';
    log->last_line_is_fresh = true;
    if (is_echoing && is_warning_or_error(log->last_line)) {
        fprintf(stderr, "%s\n", log->last_line);
    }
}

void child_log_stop_echoing(void)
{
    is_echoing = false;
}

static void take_lines(struct child_log *log, bool even_unfinished)
{
    struct bytes all = buffer_bytes(&log->unfinished_line);
    struct bytes rest = all;
    while (rest.size > 0) {
        size_t length = rest.size < CHILD_LOG_LINE_MAX ? rest.size : CHILD_LOG_LINE_MAX;
        const uint8_t *newline = memchr(rest.data, '\n', length);
        if (newline != NULL) {
            length = (size_t)(newline - rest.data);
        } else if (length < CHILD_LOG_LINE_MAX && !even_unfinished) {
            break;
        }
        notice_line(log, BYTES_OF(rest.data, length));
        rest = bytes_after(rest, newline != NULL ? length + 1 : length);
    }
    if (rest.size < all.size) {
        store(log, BYTES_OF(all.data, all.size - rest.size));
        buffer_consume(&log->unfinished_line, all.size - rest.size);
    }
}

static void read_pipe(struct child_log *log)
{
    ssize_t got = read(log->read_end, buffer_reserve(&log->unfinished_line, READ_SIZE), READ_SIZE);
    if (got > 0) {
        log->unfinished_line.size += (size_t)got;
    }
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    read_pipe(poll->data);
    take_lines(poll->data, false);
}

static void release(struct child_log *log)
{
    descriptor_release(&log->read_end);
    descriptor_release(&log->write_end);
    descriptor_release(&log->file);
    buffer_free(&log->unfinished_line);
    free(log->path);
    free(log);
}

struct child_log *child_log_open(const char *path, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_system(err, errno, "cannot make a pipe");
        return NULL;
    }
    struct child_log *log = NEW(struct child_log);
    log->read_end = ends[0];
    log->write_end = ends[1];
    log->path = text_copy(path);
    if (!open_file(log, err)) {
        release(log);
        return NULL;
    }
    uv_poll_init(uv_default_loop(), &log->poll, log->read_end); /* makes it non-blocking */
    log->poll.data = log;
    uv_poll_start(&log->poll, UV_READABLE, on_readable);
    return log;
}

int child_log_input(const struct child_log *log)
{
    return log->write_end;
}

const char *child_log_last_words(struct child_log *log)
{
    read_pipe(log);
    take_lines(log, true);
    bool fresh = log->last_line_is_fresh;
    log->last_line_is_fresh = false;
    return fresh ? log->last_line : "";
}

static void on_closed(uv_handle_t *handle)
{
    release(handle->data);
}

void child_log_close(struct child_log *log)
{
    if (log != NULL) {
        uv_close((uv_handle_t *)&log->poll, on_closed);
    }
}
