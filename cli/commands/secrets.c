/* `warren secret`. A value is never an argument, which others on the machine could read. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "api/answer.h"
#include "api/call.h"
#include "command.h"
#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/http/url.h"
#include "job_file.h"
#include "listing.h"
#include "policy_body.h"
#include "terminal/report.h"

static bool take_value(const struct arguments *arguments, struct buffer *value, struct error *err)
{
    const char *variable = flag_value(arguments, "from-env");
    const char *file = flag_value(arguments, "from-file");
    if (variable != NULL && file != NULL) {
        return error_set(err, ERR_INVALID, "--from-env and --from-file do not go together");
    }
    if (variable == NULL && (file != NULL || !isatty(STDIN_FILENO))) {
        return job_file_read(file != NULL ? file : "-", value, err);
    }
    const char *text = variable != NULL ? getenv(variable) : getpass("Value: ");
    if (text == NULL) {
        return error_set(err, ERR_INVALID, "%s",
                         variable != NULL ? "--from-env: no such variable is set"
                                          : "cannot read the value from the terminal");
    }
    buffer_append_text(value, text);
    return true;
}

/* Editors and `echo` add a byte order mark or a line's end, which no key has. */
static json_t *read_value(const struct arguments *arguments, struct error *err)
{
    AUTO_BUFFER raw = {0};
    if (!take_value(arguments, &raw, err)) {
        return NULL;
    }
    if (text_after(buffer_text(&raw), "\xef\xbb\xbf") != NULL) {
        buffer_consume(&raw, strlen("\xef\xbb\xbf"));
    }
    while (raw.size > 0 && (raw.data[raw.size - 1] == '\n' || raw.data[raw.size - 1] == '\r')) {
        raw.size--;
    }
    json_t *value = json_stringn(buffer_text(&raw), raw.size);
    if (value == NULL) {
        error_set(err, ERR_INVALID, "the value is not UTF-8");
    }
    return value;
}

static json_t *call_on_secret(const char *method, const char *name, const json_t *body,
                              struct error *err)
{
    AUTO_FREE char *encoded = url_encode(name);
    AUTO_FREE char *path = text_format("/v1/secrets/%s", encoded);
    return call_wait(&(struct call_options){method, path, .body = body}, err);
}

static int set_secret(const struct arguments *arguments)
{
    struct error err;
    if (arguments->operand_count > 1 || strchr(arguments->operands[0], '=') != NULL) {
        error_set(&err, ERR_INVALID,
                  "give the value on stdin, or with --from-env or --from-file: other users can "
                  "read a command's arguments");
        return report_failure(&err);
    }
    json_auto_t *body = json_object();
    json_auto_t *hosts = json_array();
    if (json_object_set_new(body, "value", read_value(arguments, &err)) != 0 ||
        !policy_append_values(hosts, arguments, "host", &err)) {
        return report_failure(&err);
    }
    if (flag_given(arguments, "host") || flag_given(arguments, "any-host")) {
        json_object_set(body, "hosts", hosts);
    }
    json_auto_t *secret = call_on_secret("PUT", arguments->operands[0], body, &err);
    return listing_show_one(secret, "name", &err);
}

static int remove_secret(const struct arguments *arguments)
{
    struct error err;
    json_auto_t *secret = call_on_secret("DELETE", arguments->operands[0], NULL, &err);
    return listing_show_one(secret, "name", &err);
}

static void add_row(struct table *table, const json_t *secret)
{
    AUTO_BUFFER cell = {0};
    answer_join(secret, "hosts", ",", &cell);
    table_add(table, "%s", answer_text(secret, "name"));
    table_add(table, "%" PRId64, answer_number(secret, "version"));
    table_add(table, "%s", cell.size > 0 ? buffer_text(&cell) : "any");
    table_add(table, "%s", phrase_of_age(answer_text(secret, "updated_at"), clock_unix_ms()).text);
}

static int list_secrets(const struct arguments *arguments)
{
    static const char *const headings[] = {"NAME", "VERSION", "HOSTS", "UPDATED", NULL};
    return listing_show("/v1/secrets?", headings, add_row);
}

static const struct flag set_flags[] = {
    {"host", 0, "HOST", "Let it go only to this name or *.name; may be repeated"},
    {"any-host", 0, NULL, "Lift the hosts that it was bound to"},
    {"from-env", 0, "VARIABLE", "Take the value from this variable"},
    {"from-file", 0, "FILE", "Take the value from this file"},
    {0},
};

static const struct command_definition *const secret_commands[] = {
    &(const struct command_definition){
        .name = "set",
        .alias = "create",
        .operands = "NAME",
        .summary = "Store a secret, or its next version",
        .details =
            "The value is read from stdin, unless a flag says otherwise. Sandboxes that use\n"
            "the secret have the new value by the time this returns.\n\n"
            "Example:\n"
            "  warren secret set github --host api.github.com --from-env GITHUB_TOKEN\n"
            "  warren run --secret github -- curl https://api.github.com/user",
        .syntax = {{set_flags}},
        .operands_min = 1,
        .operands_max = ANY_NUMBER,
        .run = set_secret,
    },
    &(const struct command_definition){
        .name = "ls",
        .alias = "list",
        .summary = "List secrets, without their values",
        .run = list_secrets,
    },
    &(const struct command_definition){
        .name = "rm",
        .alias = "delete",
        .operands = "NAME",
        .summary = "Delete a secret, and withdraw it from sandboxes",
        .operands_min = 1,
        .operands_max = 1,
        .run = remove_secret,
    },
    NULL,
};

const struct command_definition secret_command = {
    .name = "secret",
    .summary = "Manage the keys that sandboxes use without seeing them",
    .subcommands = secret_commands,
};
