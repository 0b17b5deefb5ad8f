/* `warren egress-log`: one line for each lookup, connection and request. */
#include <inttypes.h>

#include "api/answer.h"
#include "api/bulk.h"
#include "api/call.h"
#include "api/events.h"
#include "api/sandbox.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "job.h"
#include "terminal/report.h"
#include "terminal/table.h"

struct listing {
    bool only_denied;
    bool has_ended;
};

static void add_text(struct buffer *line, const json_t *entry, const char *field)
{
    if (!text_is_empty(answer_text(entry, field))) {
        buffer_printf(line, "  %s", answer_text(entry, field));
    }
}

static void print_entry(const struct listing *listing, const json_t *entry)
{
    if (listing->only_denied && !answer_is(entry, "verdict", "denied")) {
        return;
    }
    const char *name = answer_text(entry, "name");
    AUTO_BUFFER line = {0};
    buffer_printf(&line, "%s  %-7s  %-5s  %s", answer_text(entry, "created_at"),
                  answer_text(entry, "verdict"), answer_text(entry, "protocol"),
                  text_is_empty(name) ? answer_text(entry, "address") : name);
    if (answer_number(entry, "port") != 0) {
        buffer_printf(&line, ":%" PRId64, answer_number(entry, "port"));
    }
    add_text(&line, entry, "request");
    if (answer_number(entry, "status") != 0) {
        buffer_printf(&line, "  %" PRId64, answer_number(entry, "status"));
    }
    uint64_t sent = (uint64_t)answer_number(entry, "bytes_sent");
    uint64_t received = (uint64_t)answer_number(entry, "bytes_received");
    if (sent > 0 || received > 0) {
        buffer_printf(&line, "  %s out, %s in", phrase_of_size(sent).text,
                      phrase_of_size(received).text);
    }
    buffer_printf(&line, "  [%s]", answer_text(entry, "rule"));
    add_text(&line, entry, "reason");
    report_result(entry, buffer_text(&line));
}

static void on_event(void *context, struct bytes data, const char *id)
{
    struct listing *listing = context;
    json_auto_t *entry = answer_parse(data);
    listing->has_ended = answer_is(entry, "type", "closed");
    if (answer_is(entry, "type", "egress")) {
        print_entry(listing, entry);
        fflush(stdout);
    }
}

static bool follow(const char *path, struct listing *listing, struct error *err)
{
    const char *headers[] = {"Accept: text/event-stream", NULL};
    AUTO_BULK *bulk = bulk_open(&(struct request){"GET", path, .headers = headers});
    struct event_parser parser = {.on_event = on_event, .context = listing};
    struct bytes bytes = NO_BYTES;
    bool is_sound = true;
    while (is_sound && !listing->has_ended && ferror(stdout) == 0) {
        is_sound = bulk_read(bulk, &bytes, err) &&
                   (bytes.size > 0 || error_set(err, ERR_DISCONNECTED, "the log broke off")) &&
                   event_parser_feed(&parser, bytes, err);
    }
    event_parser_reset(&parser);
    return is_sound;
}

static char *path_of(const char *reference, struct error *err)
{
    if (text_after(reference, "job_") != NULL) {
        return job_path(reference, "/egress-log?");
    }
    struct id id;
    return sandbox_find(reference, &id, err) ? text_format("/v1/sandboxes/%s/egress-log?", id.text)
                                             : NULL;
}

static int show(const struct arguments *arguments)
{
    struct error err;
    struct listing listing = {.only_denied = flag_given(arguments, "denied")};
    AUTO_FREE char *path = path_of(arguments->operands[0], &err);
    if (path == NULL) {
        return report_failure(&err);
    }
    if (flag_given(arguments, "follow") && text_after(path, "/v1/sandboxes/") != NULL) {
        return follow(path, &listing, &err) ? report_finish() : report_failure(&err);
    }
    json_auto_t *entries = call_list(path, &err);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        print_entry(&listing, json_array_get(entries, i));
    }
    return entries != NULL ? report_finish() : report_failure(&err);
}

static const struct flag log_flags[] = {
    {"follow", 'f', NULL, "Go on until the sandbox ends"},
    {"denied", 0, NULL, "Show only what was refused"},
    {0},
};

const struct command_definition egress_log_command = {
    .name = "egress-log",
    .operands = "SANDBOX|JOB",
    .summary = "Show what a sandbox has reached, and what it was refused",
    .syntax = {{log_flags}},
    .operands_min = 1,
    .operands_max = 1,
    .run = show,
};
