/* `warren top`: the status and the busiest sandboxes, drawn again and again. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/clock.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "status.h"
#include "terminal/interrupt.h"
#include "terminal/printable.h"
#include "terminal/report.h"
#include "terminal/screen.h"
#include "terminal/table.h"

enum {
    SANDBOXES_MAX = 50,
    FRAME_INTERVAL_MS = 2000,
    /* A guest that takes longer has no figures in that frame. */
    STATS_PATIENCE_MS = 3000,
    KEY_POLL_MS = 50,
    CONTROL_C = 3,
    US_PER_SECOND = 1000000,
    PERCENT_PER_US_PER_MS = 10,
};

static const char enter_screen[] = "\033[?1049h\033[?25l\033[?7l"; /* no cursor, no wrapping */
static const char leave_screen[] = "\033[?7h\033[?25h\033[?1049l";

struct row {
    struct frame *frame;
    json_t *sandbox; /* it gains "stats", "sampled_ms" and "cpu_percent" */
    struct call *call;
};

struct frame {
    const json_t *earlier; /* the sandboxes of the frame before */
    struct row rows[SANDBOXES_MAX];
    size_t row_count;
    size_t pending;
    bool is_complete;
};

static void work_out_cpu(json_t *sandbox, const json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *before = json_array_get(earlier, i);
        const json_t *stats = json_object_get(before, "stats");
        int64_t span_ms =
            answer_number(sandbox, "sampled_ms") - answer_number(before, "sampled_ms");
        if (stats != NULL && span_ms > 0 && answer_is(before, "id", answer_text(sandbox, "id"))) {
            int64_t used_us =
                MAX(answer_number(json_object_get(sandbox, "stats"), "cpu_usage_usec") -
                        answer_number(stats, "cpu_usage_usec"),
                    0);
            json_object_set_new(sandbox, "cpu_percent",
                                json_integer(used_us / span_ms / PERCENT_PER_US_PER_MS));
        }
    }
}

static void on_stats(void *context, json_t *answer, const struct error *err)
{
    struct row *row = context;
    row->call = NULL;
    if (answer != NULL) {
        json_object_set(row->sandbox, "stats", answer);
        json_object_set_new(row->sandbox, "sampled_ms",
                            json_integer((json_int_t)clock_steady_ms()));
        work_out_cpu(row->sandbox, row->frame->earlier);
    }
    row->frame->is_complete |= --row->frame->pending == 0;
}

static void stop_waiting(void *context)
{
    ((struct frame *)context)->is_complete = true;
}

static bool gather_stats(struct frame *frame, const json_t *sandboxes, struct error *err)
{
    frame->row_count = MIN(json_array_size(sandboxes), SANDBOXES_MAX);
    for (size_t i = 0; i < frame->row_count; i++) {
        struct row *row = &frame->rows[i];
        *row = (struct row){.frame = frame, .sandbox = json_array_get(sandboxes, i)};
        AUTO_FREE char *path =
            text_format("/v1/sandboxes/%s/stats", answer_text(row->sandbox, "id"));
        row->call =
            call_start(&(struct call_options){.method = "GET", .path = path}, on_stats, row);
    }
    frame->pending = frame->row_count;
    frame->is_complete = frame->pending == 0;
    struct timer *patience = timer_new(stop_waiting, frame);
    timer_start(patience, STATS_PATIENCE_MS);
    bool waited = wait_until(&frame->is_complete, 0, err);
    timer_free(patience);
    for (size_t i = 0; i < frame->row_count; i++) {
        call_cancel(frame->rows[i].call);
    }
    return waited;
}

static int busiest_first(const void *left, const void *right)
{
    const json_t *first = ((const struct row *)left)->sandbox;
    const json_t *second = ((const struct row *)right)->sandbox;
    int64_t lead = answer_number(first, "cpu_percent") - answer_number(second, "cpu_percent");
    if (lead != 0) {
        return lead > 0 ? -1 : 1;
    }
    return strcmp(answer_text(second, "id"), answer_text(first, "id"));
}

static void add_row(struct table *table, const json_t *sandbox)
{
    const json_t *stats = json_object_get(sandbox, "stats");
    table_add(table, "%s", answer_text(sandbox, "id"));
    table_add(table, "%s", answer_text(sandbox, "name"));
    if (json_object_get(sandbox, "cpu_percent") == NULL) {
        table_add(table, "-");
    } else {
        table_add(table, "%" PRId64 "%%", answer_number(sandbox, "cpu_percent"));
    }
    if (stats == NULL) {
        table_add(table, "-");
    } else {
        table_add(table, "%" PRId64 "s", answer_number(stats, "cpu_usage_usec") / US_PER_SECOND);
    }
    static const char *const sizes[] = {"memory_current", "disk_current", "bytes_forwarded"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct phrase size = phrase_of_size((uint64_t)answer_number(stats, sizes[i]));
        table_add(table, "%s", stats == NULL ? "" : size.text);
    }
}

/* `*sandboxes` holds those of the frame before, or NULL, and is replaced. */
static bool print_frame(json_t **sandboxes, FILE *out, struct error *err)
{
    static const char *const headings[] = {"ID",     "NAME", "CPU",     "TIME",
                                           "MEMORY", "DISK", "NETWORK", NULL};
    AUTO_FREE char *path =
        text_format("/v1/sandboxes?state=running&include_jobs=true&limit=%d", SANDBOXES_MAX);
    json_auto_t *status =
        call_wait(&(struct call_options){.method = "GET", .path = "/v1/status"}, err);
    json_auto_t *page = status == NULL
                            ? NULL
                            : call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    struct frame frame = {.earlier = *sandboxes};
    if (page == NULL || !gather_stats(&frame, json_object_get(page, "data"), err)) {
        return false;
    }
    json_decref(*sandboxes);
    *sandboxes = json_incref(json_object_get(page, "data"));
    if (report_wants_json()) {
        json_auto_t *both = json_pack("{s:O, s:O?}", "status", status, "sandboxes", *sandboxes);
        report_json(both);
        return true;
    }
    status_print(status, out);
    fputc('\n', out);
    qsort(frame.rows, frame.row_count, sizeof(frame.rows[0]), busiest_first);
    struct table *table = table_new(headings);
    for (size_t i = 0; i < frame.row_count; i++) {
        add_row(table, frame.rows[i].sandbox);
    }
    table_finish(table, out);
    return true;
}

/* Over the frame before, so that nothing flickers. */
static void draw(char *text)
{
    unsigned rows = screen_size().rows;
    fputs("\033[H", stdout);
    for (unsigned row = 1; row < rows && text != NULL; row++) {
        printf("%s\033[K\r\n", strsep(&text, "\n"));
    }
    printf("\033[J\033[%u;1H\033[2m%s   q quits\033[m", rows, clock_format(clock_unix_ms()).text);
    fflush(stdout);
}

/* A failure is shown in place of the frame, since the cluster may come back. */
static void draw_next_frame(json_t **sandboxes)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (memory == NULL) {
        abort();
    }
    struct error err;
    if (!print_frame(sandboxes, memory, &err)) {
        AUTO_BUFFER safe = {0};
        printable_append(&safe, err.message, screen_size().columns);
        fputs(buffer_text(&safe), memory);
    }
    fclose(memory);
    draw(text);
}

static void look_for_keys(void *context)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char key = 0;
    while (poll(&input, 1, 0) > 0 && read(STDIN_FILENO, &key, 1) == 1) {
        if (key == 'q' || key == CONTROL_C) {
            raise(SIGINT);
            return;
        }
    }
}

static void watch(json_t **sandboxes)
{
    interrupt_catch();
    screen_make_raw();
    fputs(enter_screen, stdout);
    struct timer *keys = timer_new(look_for_keys, NULL);
    if (isatty(STDIN_FILENO)) {
        timer_repeat(keys, KEY_POLL_MS);
    }
    struct error err;
    do {
        draw_next_frame(sandboxes);
    } while (interrupt_check(&err) && wait_for(FRAME_INTERVAL_MS, &err));
    timer_free(keys);
    fputs(leave_screen, stdout);
    fflush(stdout);
    screen_restore(false);
}

static int top(const struct arguments *arguments)
{
    json_auto_t *sandboxes = NULL;
    struct error err;
    if (!isatty(STDOUT_FILENO) || report_wants_json()) {
        return print_frame(&sandboxes, stdout, &err) ? 0 : report_failure(&err);
    }
    /* A wrong address or key is a plain failure, before the screen is taken over. */
    json_auto_t *status =
        call_wait(&(struct call_options){.method = "GET", .path = "/v1/status"}, &err);
    if (status == NULL) {
        return report_failure(&err);
    }
    watch(&sandboxes);
    return 0;
}

const struct command_definition top_command = {
    .name = "top",
    .summary = "Watch the cluster and what your sandboxes use",
    .details = "It shows your 50 newest running sandboxes, the busiest first, until you press q.\n"
               "When its output is no terminal, it prints one frame.",
    .run = top,
};
