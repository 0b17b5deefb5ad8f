/* `warren events` and `warren audit`: the end of a tenant's logs, one line for each entry. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "listing.h"
#include "terminal/interrupt.h"
#include "terminal/report.h"

enum {
    TAIL_DEFAULT = 50,
    PAGE_MAX = 1000,
    POLL_MS = 500,
};

struct log_view {
    const char *path;
    const char *fields[8]; /* ending in NULL */
    int64_t last_id;
};

static void print_entry(struct log_view *log, const json_t *entry)
{
    AUTO_BUFFER line = {0};
    for (const char *const *field = log->fields; *field != NULL; field++) {
        const json_t *value = json_object_get(entry, *field);
        if (json_is_integer(value)) {
            buffer_printf(&line, "  %" PRId64, answer_number(entry, *field));
        } else if (json_is_string(value)) {
            buffer_printf(&line, "%s%s", line.size > 0 ? "  " : "", json_string_value(value));
        }
    }
    report_result(entry, buffer_text(&line));
    log->last_id = answer_number(entry, "id");
}

/* The last `tail` entries, or with 0 those that are new. */
static bool print_page(struct log_view *log, const struct arguments *arguments, uint64_t tail,
                       struct error *err)
{
    AUTO_FREE char *query =
        tail > 0 ? text_format("%s?order=desc&limit=%" PRIu64 "&", log->path, tail)
                 : text_format("%s?after=%" PRId64 "&limit=%d&", log->path, log->last_id, PAGE_MAX);
    AUTO_FREE char *path = listing_path(query, arguments);
    json_auto_t *page = call_wait(&(struct call_options){.method = "GET", .path = path}, err);
    const json_t *entries = json_object_get(page, "data");
    size_t count = json_array_size(entries);
    for (size_t i = 0; i < count; i++) {
        print_entry(log, json_array_get(entries, tail > 0 ? count - 1 - i : i));
    }
    fflush(stdout);
    return page != NULL;
}

static int show(struct log_view log, const struct arguments *arguments)
{
    struct error err;
    uint64_t tail = TAIL_DEFAULT;
    if (flag_given(arguments, "tail") &&
        (!text_to_number(flag_value(arguments, "tail"), PAGE_MAX, &tail) || tail == 0)) {
        error_set(&err, ERR_INVALID, "--tail takes a number from 1 to %d", PAGE_MAX);
        return report_failure(&err);
    }
    bool fine = print_page(&log, arguments, tail, &err);
    while (fine && flag_given(arguments, "follow") && ferror(stdout) == 0) {
        fine = wait_for(POLL_MS, &err) && print_page(&log, arguments, 0, &err);
    }
    return fine ? 0 : report_failure(&err);
}

static int show_events(const struct arguments *arguments)
{
    struct log_view log = {
        .path = "/v1/events",
        .fields = {"created_at", "type", "sandbox_id", "reason", "message"},
    };
    return show(log, arguments);
}

static int show_audit(const struct arguments *arguments)
{
    struct log_view log = {
        .path = "/v1/audit",
        .fields = {"created_at", "key_id", "client", "method", "path", "status", "made_id"},
    };
    return show(log, arguments);
}

static const struct flag log_flags[] = {
    {"tail", 'n', "N", "How many of the last entries to show (default: 50)"},
    {"follow", 'f', NULL, "Go on showing new ones"},
    {0},
};

const struct command_definition events_command = {
    .name = "events",
    .summary = "Show what became of sandboxes, and why",
    .syntax = {{log_flags, tenant_flags}},
    .run = show_events,
};

const struct command_definition audit_command = {
    .name = "audit",
    .summary = "Show which key did what",
    .syntax = {{log_flags, tenant_flags}},
    .run = show_audit,
};
