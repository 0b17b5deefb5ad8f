/* `warren status` and `warren usage`. */
#include "status.h"

#include <inttypes.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "listing.h"
#include "schemas/sizes.h"
#include "terminal/printable.h"
#include "terminal/report.h"

enum {
    STATUS_DEGRADED = 1,
    STATUS_DOWN = 2,
    LINE_WIDTH_MAX = 400,
};

/* Empties `text`. */
static void print_line(FILE *out, const char *heading, struct buffer *text)
{
    AUTO_BUFFER safe = {0};
    printable_append(&safe, buffer_text(text), LINE_WIDTH_MAX);
    fprintf(out, "%-10s %s\n", heading, buffer_text(&safe));
    buffer_free(text);
}

/* "3 running, 1 paused". */
static void print_counts(FILE *out, const char *heading, json_t *counts)
{
    struct buffer text = {0};
    const char *name = NULL;
    json_t *count = NULL;
    json_object_foreach(counts, name, count) {
        if (json_integer_value(count) > 0 && !text_equal(name, "total")) {
            buffer_printf(&text, "%s%" PRId64 " %s", text.size > 0 ? ", " : "",
                          answer_number(counts, name), name);
        }
    }
    if (text.size == 0) {
        buffer_append_text(&text, "none");
    }
    print_line(out, heading, &text);
}

static void add_amount(struct buffer *text, int64_t amount, bool is_memory)
{
    if (is_memory) {
        buffer_append_text(text, phrase_of_size((uint64_t)amount * MIB).text);
    } else {
        buffer_printf(text, "%" PRId64, amount);
    }
}

static void print_share(FILE *out, const char *heading, const json_t *share, bool is_memory)
{
    struct buffer text = {0};
    add_amount(&text, answer_number(share, "used"), is_memory);
    if (json_is_integer(json_object_get(share, "limit"))) {
        buffer_append_text(&text, " of ");
        add_amount(&text, answer_number(share, "limit"), is_memory);
    }
    print_line(out, heading, &text);
}

void status_print(const json_t *status, FILE *out)
{
    struct buffer text = {0};
    buffer_append_text(&text, answer_text(status, "health"));
    const json_t *problems = json_object_get(status, "problems");
    for (size_t i = 0; json_is_string(json_array_get(problems, i)); i++) {
        buffer_printf(&text, "%s %s", i == 0 ? ":" : ",",
                      json_string_value(json_array_get(problems, i)));
    }
    print_line(out, "Health", &text);
    const json_t *pools = json_object_get(status, "pools");
    if (json_is_object(pools)) {
        print_counts(out, "Hosts", json_object_get(status, "hosts"));
        buffer_printf(&text, "%" PRId64 " of %" PRId64 " warm; hits %" PRId64 ", misses %" PRId64,
                      answer_number(pools, "ready"), answer_number(pools, "target"),
                      answer_number(pools, "hits"), answer_number(pools, "misses"));
        print_line(out, "Pools", &text);
    } else {
        buffer_append_text(&text, answer_text(status, "tenant"));
        print_line(out, "Tenant", &text);
    }
    const json_t *capacity = json_object_get(status, "capacity");
    print_share(out, "vCPUs", json_object_get(capacity, "vcpus"), false);
    print_share(out, "Memory", json_object_get(capacity, "memory_mib"), true);
    print_counts(out, "Sandboxes",
                 json_object_get(json_object_get(status, "sandboxes"), "by_state"));
    print_counts(out, "Jobs", json_object_get(status, "jobs"));
    print_counts(out, "Builds", json_object_get(status, "builds"));
}

static int show_status(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *path = listing_path("/v1/status?", arguments);
    json_auto_t *status = call_wait(&(struct call_options){.method = "GET", .path = path}, &err);
    if (status == NULL) {
        return report_failure(&err);
    }
    if (report_wants_json()) {
        report_json(status);
    } else {
        status_print(status, stdout);
    }
    if (answer_is(status, "health", "ok")) {
        return 0;
    }
    return answer_is(status, "health", "degraded") ? STATUS_DEGRADED : STATUS_DOWN;
}

const struct command_definition status_command = {
    .name = "status",
    .summary = "Show the cluster's health, capacity and queues",
    .details =
        "It exits with 0 if all is well, 1 if a host is away or unfit, 2 if no host is ready,\n"
        "and 125 if it gets no answer.",
    .syntax = {{tenant_flags}},
    .run = show_status,
};

static const struct flag period_flags[] = {
    {"from", 0, "DATE", "The first day, such as 2026-01-01, in UTC"},
    {"to", 0, "DATE", "The last day (default: today)"},
    {0},
};

static void add_usage_row(struct table *table, const json_t *usage)
{
    table_add(table, "%s", answer_text(usage, "tenant"));
    table_add(table, "%" PRId64, answer_number(usage, "vcpu_seconds"));
    table_add(table, "%" PRId64, answer_number(usage, "memory_mib_seconds"));
}

static int show_usage(const struct arguments *arguments)
{
    static const char *const headings[] = {"TENANT", "VCPU SECONDS", "MEMORY MIB SECONDS", NULL};
    AUTO_BUFFER query = {0};
    buffer_append_text(&query, "/v1/usage?");
    for (const struct flag *flag = period_flags; flag->name != NULL; flag++) {
        if (flag_given(arguments, flag->name)) {
            AUTO_FREE char *date = url_encode(flag_value(arguments, flag->name));
            buffer_printf(&query, "%s=%s&", flag->name, date);
        }
    }
    AUTO_FREE char *path = listing_path(buffer_text(&query), arguments);
    return listing_show(path, headings, add_usage_row);
}

const struct command_definition usage_command = {
    .name = "usage",
    .summary = "Show the vCPU and memory seconds that tenants have used",
    .syntax = {{period_flags, tenant_flags}},
    .run = show_usage,
};
