#include "report.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "interrupt.h"
#include "printable.h"
#include "screen.h"
#include "stdio_streams.h"

enum {
    LINE_WIDTH_MAX = 4096,
};

static const char erase_line[] = "\r\033[K";

static bool wants_json;
static bool progress_shown;
static int stdout_errno;

void report_use_json(void)
{
    wants_json = true;
}

bool report_wants_json(void)
{
    return wants_json;
}

static void flush(FILE *out)
{
    if ((fflush(out) != 0 || ferror(out)) && out == stdout && stdout_errno == 0) {
        stdout_errno = errno;
    }
}

static void print_json(const json_t *value, FILE *out)
{
    /* Beyond ASCII there are controls that JSON leaves unescaped, and that terminals obey. */
    json_dumpf(value, out, isatty(fileno(out)) ? JSON_INDENT(2) | JSON_ENSURE_ASCII : JSON_COMPACT);
    fputc('\n', out);
    flush(out);
}

static void print_line(const char *prefix, const char *text, FILE *out)
{
    AUTO_BUFFER line = {0};
    printable_append(&line, text, LINE_WIDTH_MAX);
    fprintf(out, "%s%s\n", prefix, buffer_text(&line));
    flush(out);
}

void report_json(const json_t *value)
{
    report_progress_clear();
    print_json(value, stdout);
}

void report_result(const json_t *value, const char *line)
{
    if (wants_json) {
        report_json(value);
    } else {
        report_progress_clear();
        print_line("", line, stdout);
    }
}

void report_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    report_progress_clear();
    print_line("warren: ", text, stderr);
}

int report_failure(const struct error *err)
{
    report_progress_clear();
    if (err->code == ERR_CANCELED) {
        return STATUS_SIGNAL_BASE + interrupt_signal();
    }
    if (text_equal(err->detail, READER_GONE)) {
        return STATUS_SIGNAL_BASE + SIGPIPE;
    }
    if (!wants_json) {
        report_note("%s", err->message);
        return STATUS_WARREN_FAILED;
    }
    AUTO_BUFFER message = {0};
    utf8_repair(bytes_of_text(err->message), &message);
    const struct error_kind *kind = error_kind_of(err->code);
    json_auto_t *failure =
        json_pack("{s:{s:s, s:s, s:b}}", "error", "code", kind->api_code, "message",
                  buffer_text(&message), "retryable", kind->retryable);
    print_json(failure, stderr);
    return STATUS_WARREN_FAILED;
}

int report_finish(void)
{
    flush(stdout);
    if (stdout_errno == 0) {
        return 0;
    }
    struct error err;
    error_system(&err, stdout_errno, "cannot write the output");
    error_detail(&err, stdout_errno == EPIPE ? READER_GONE : "");
    return report_failure(&err);
}

void report_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO) || text_equal(getenv("TERM"), "dumb")) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    AUTO_BUFFER line = {0};
    printable_append(&line, text, screen_size().columns - 1); /* a line that wraps would stay */
    fprintf(stderr, "%s%s", erase_line, buffer_text(&line));
    progress_shown = true;
}

void report_progress_clear(void)
{
    if (progress_shown) {
        fputs(erase_line, stderr);
        progress_shown = false;
    }
}
