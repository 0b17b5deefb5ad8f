#include "input.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "common/host/encoding.h"
#include "terminal/screen.h"
#include "terminal/stdio_streams.h"

enum {
    UNACKNOWLEDGED_MAX = 16, /* frames: this is the back-pressure */
};

static struct {
    struct socket *socket; /* NULL between connections */
    done_fn failed;
    void *context;
    uv_signal_t resizes;
    struct bytes unsent;
    int64_t last_sequence;
    int64_t last_data_sequence;
    int64_t acknowledged;
    bool has_terminal;
    bool mid_line;
    bool reading;
    bool at_end;
    bool end_sent;
    bool stopped;
} input;

bool input_is_redirected(void)
{
    struct stat status;
    struct stat null;
    if (isatty(STDIN_FILENO) || fstat(STDIN_FILENO, &status) != 0) {
        return false;
    }
    return !S_ISCHR(status.st_mode) || stat("/dev/null", &null) != 0 ||
           status.st_rdev != null.st_rdev;
}

static void send_data(struct bytes bytes)
{
    input.last_data_sequence = ++input.last_sequence;
    input.mid_line = bytes.data[bytes.size - 1] != '\n';
    AUTO_BUFFER frame = {0};
    buffer_printf(&frame, "{\"type\":\"input\",\"seq\":%" PRId64 ",\"data_base64\":\"",
                  input.last_sequence);
    base64_encode(bytes, &frame);
    buffer_append_text(&frame, "\"}");
    socket_send(input.socket, buffer_bytes(&frame), false);
}

static void send_end(void)
{
    if (input.has_terminal) {
        /* A terminal's input ends with Ctrl-D, but in a line that only hands the line over. */
        send_data(bytes_of_text(input.mid_line ? "\x04\x04" : "\x04"));
        return;
    }
    AUTO_BUFFER frame = {0};
    buffer_printf(&frame, "{\"type\":\"close_stdin\",\"seq\":%" PRId64 "}", ++input.last_sequence);
    socket_send(input.socket, buffer_bytes(&frame), false);
}

static void send_size(uv_signal_t *watcher, int number)
{
    if (input.socket != NULL) {
        struct screen_size size = screen_size();
        AUTO_BUFFER frame = {0};
        buffer_printf(&frame, "{\"type\":\"resize\",\"cols\":%u,\"rows\":%u}", size.columns,
                      size.rows);
        socket_send(input.socket, buffer_bytes(&frame), false);
    }
}

static void on_read(void *unused, struct bytes bytes, const struct error *err);

static void advance(void)
{
    if (input.socket == NULL || input.stopped || input.reading || input.end_sent) {
        return;
    }
    if (input.unsent.size > 0) {
        send_data(input.unsent);
        input.unsent = NO_BYTES;
    }
    if (input.at_end) {
        input.end_sent = true;
        send_end();
    } else if (input.last_sequence - input.acknowledged < UNACKNOWLEDGED_MAX) {
        input.reading = true;
        stdin_read(on_read, NULL);
    }
}

static void on_read(void *unused, struct bytes bytes, const struct error *err)
{
    input.reading = false;
    if (err == NULL) {
        input.unsent = bytes;
        input.at_end = bytes.size == 0;
        advance();
    } else if (input.socket != NULL) {
        input.failed(input.context, err);
    }
}

void input_connect(struct socket *socket, bool has_terminal, done_fn failed, void *context)
{
    input.socket = socket;
    input.has_terminal = has_terminal;
    input.failed = failed;
    input.context = context;
    if (has_terminal) {
        if (input.resizes.loop == NULL) {
            uv_signal_init(uv_default_loop(), &input.resizes);
            uv_signal_start(&input.resizes, send_size, SIGWINCH);
        }
        send_size(&input.resizes, SIGWINCH); /* it may have changed meanwhile */
    }
    advance();
}

bool input_disconnect(void)
{
    bool all_arrived = input.stopped || input.acknowledged >= input.last_data_sequence;
    if (input.acknowledged < input.last_sequence) {
        input.end_sent = false; /* closing twice does no harm */
    }
    input.acknowledged = input.last_sequence;
    input.socket = NULL;
    return all_arrived;
}

void input_acknowledge(int64_t sequence)
{
    if (sequence > input.acknowledged) {
        input.acknowledged = sequence;
        advance();
    }
}

void input_stop(void)
{
    input.stopped = true;
}
