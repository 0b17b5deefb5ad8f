#include "hints.h"

#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "terminal/report.h"

enum {
    HOSTS_SHOWN_MAX = 5,
    PAGES_MAX = 8, /* enough for all that an egress log holds */
    HEX_BASE = 16,
    UUID_SECOND_GROUP_BITS = 16,
};

/* The guest chooses the names, and they go into a command that the user may paste. */
static const char host_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

void hint_at_missing_program(const char *program)
{
    static const char *const builtins[] = {"cd", "export", "source", ".", "exit", NULL};
    if (report_wants_json()) {
        return;
    }
    if (strchr(program, '/') != NULL && access(program, F_OK) == 0) {
        report_note("that file is on this machine, not in the sandbox: `warren cp` copies it in");
    } else if (strpbrk(program, " |&;<>=$") != NULL || text_is_one_of(program, builtins)) {
        report_note("no shell reads the command: for one, write sh -c 'COMMAND'");
    } else if (strchr(program, ':') != NULL) {
        report_note("to start from an image, use `warren template build NAME --image IMAGE`, and "
                    "then --template NAME");
    }
}

/* A version 7 UUID begins with its time. That is the cluster's, whatever our own clock says. */
static uint64_t time_of_id(const char *id)
{
    const char *uuid = strchr(id, '_');
    char *rest = NULL;
    uint64_t high = uuid == NULL ? 0 : strtoull(uuid + 1, &rest, HEX_BASE);
    if (rest == NULL || *rest != '-') {
        return UINT64_MAX;
    }
    return high << UUID_SECOND_GROUP_BITS | strtoull(rest + 1, NULL, HEX_BASE);
}

static void note_refusal(const json_t *entry, uint64_t since, json_t *by_host)
{
    uint64_t time = 0;
    if (!answer_is(entry, "verdict", "denied") ||
        !clock_parse(answer_text(entry, "created_at"), &time) || time < since) {
        return;
    }
    const char *host = answer_text(entry, answer_is(entry, "name", "") ? "address" : "name");
    if (!text_is_empty(host) && json_object_size(by_host) < HOSTS_SHOWN_MAX) {
        json_object_set_new(by_host, host, json_deep_copy(entry));
    }
}

/* A failure is not worth a retry or a word: the command has ended, and its status is waited for. */
static json_t *find_refusals(const struct id *sandbox, uint64_t since)
{
    json_t *by_host = json_object();
    AUTO_FREE char *cursor = NULL;
    for (int pages = 0; pages == 0 || (pages < PAGES_MAX && !text_is_empty(cursor)); pages++) {
        AUTO_FREE char *path =
            text_format("/v1/sandboxes/%s/egress-log?limit=1000%s%s", sandbox->text,
                        cursor != NULL ? "&cursor=" : "", cursor != NULL ? cursor : "");
        struct error ignored;
        json_auto_t *page = call_wait(&(struct call_options){"GET", path, .once = true}, &ignored);
        const json_t *entries = json_object_get(page, "data");
        for (size_t i = 0; i < json_array_size(entries); i++) {
            note_refusal(json_array_get(entries, i), since, by_host);
        }
        free(cursor);
        cursor = url_encode(answer_text(page, "next_cursor"));
    }
    return by_host;
}

/* An allow rule does not help against a deny rule, a ceiling or a private address. */
static bool lacks_only_a_rule(const char *host, const json_t *entry)
{
    return answer_is(entry, "rule", "default") && host[strspn(host, host_characters)] == '\0';
}

void hint_at_refusals(const struct id *sandbox, const char *process_id, bool sandbox_is_new)
{
    if (report_wants_json()) {
        return;
    }
    json_auto_t *by_host = find_refusals(sandbox, time_of_id(process_id));
    AUTO_BUFFER unlisted = {0};
    const char *host = NULL;
    const json_t *entry = NULL;
    json_object_foreach(by_host, host, entry) {
        report_note("refused: %s", answer_text(entry, "reason"));
        if (lacks_only_a_rule(host, entry)) {
            buffer_printf(&unlisted, "%s%s", unlisted.size > 0 ? "," : "", host);
        }
    }
    if (unlisted.size > 0 && sandbox_is_new) {
        report_note("to allow that, add --allow %s", buffer_text(&unlisted));
    } else if (unlisted.size > 0) {
        report_note("to allow that: warren policy add %s --allow %s", sandbox->text,
                    buffer_text(&unlisted));
    }
}
