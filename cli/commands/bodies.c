#include "bodies.h"

#include <inttypes.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "policy_body.h"
#include "syntax/values.h"
#include "terminal/report.h"

static const char default_template[] = "base";

const struct flag sandbox_flags[] = {
    {"template", 0, "NAME", "What the sandbox is made from (default: base)"},
    {"name", 0, "NAME", "A name to call it by"},
    {"cpus", 0, "COUNT", "Virtual CPUs (default: 1)"},
    {"memory", 'm', "SIZE", "Memory, such as 512m or 2g (default: 512m)"},
    {"disk", 0, "SIZE", "Disk space (default: 10g)"},
    {"metadata", 'l', "KEY=VALUE", "A label to find it by; may be repeated"},
    {"idle-timeout", 0, "TIME", "Delete it once it has been unused for so long"},
    {0},
};

const struct flag env_flags[] = {
    {"env", 'e', "NAME[=VALUE]", "Set a variable, or pass on your own; may be repeated"},
    {0},
};

const struct flag process_flags[] = {
    {"user", 'u', "NAME", "Run as this user (default: the template's)"},
    {"workdir", 'w', "FOLDER", "Run in this folder (default: the user's home)"},
    {"timeout", 0, "TIME", "Kill the command after so long, such as 30s or 5m"},
    {0},
};

static bool fail_as_not_text(const char *flag, const char *value, struct error *err)
{
    return error_set(err, ERR_INVALID, "--%s: `%s` is not UTF-8", flag, value);
}

bool body_set_text(json_t *body, const char *key, const struct arguments *arguments,
                   const char *flag, struct error *err)
{
    const char *value = flag_value(arguments, flag);
    return value == NULL || json_object_set_new(body, key, json_string(value)) == 0 ||
           fail_as_not_text(flag, value, err);
}

struct size_flag {
    const char *name;
    const char *field;
    uint64_t min_mib;
    uint64_t max_mib;
};

static const struct size_flag memory_flag = {"memory", "memory_mib", MEMORY_MIB_MIN,
                                             MEMORY_MIB_MAX};
static const struct size_flag disk_flag = {"disk", "disk_mib", 1, DISK_MIB_MAX};

static bool set_size(json_t *resources, const struct size_flag *flag,
                     const struct arguments *arguments, struct error *err)
{
    const char *value = flag_value(arguments, flag->name);
    uint64_t mebibytes = 0;
    if (value == NULL) {
        return true;
    }
    if (!value_mebibytes(value, &mebibytes, err)) {
        return error_wrap(err, "--%s", flag->name);
    }
    if (mebibytes < flag->min_mib || mebibytes > flag->max_mib) {
        return error_set(err, ERR_INVALID,
                         "--%s: `%s` is %" PRIu64 " MiB, and it must be from %" PRIu64
                         "m to %" PRIu64 "g",
                         flag->name, value, mebibytes, flag->min_mib, flag->max_mib / KIB);
    }
    if (flag == &disk_flag && mebibytes < DISK_MIB_MIN && !report_wants_json()) {
        report_note("--disk: `%s` is %" PRIu64 " MiB, so the disk gets the smallest size, %d MiB",
                    value, mebibytes, DISK_MIB_MIN);
    }
    json_object_set_new(resources, flag->field, json_integer((json_int_t)mebibytes));
    return true;
}

static bool set_cpus(json_t *resources, const struct arguments *arguments, struct error *err)
{
    const char *value = flag_value(arguments, "cpus");
    uint64_t count = 0;
    if (value == NULL) {
        return true;
    }
    if (!text_to_number(value, VCPUS_MAX, &count) || count == 0) {
        return error_set(err, ERR_INVALID, "--cpus: `%s` is not a whole number from 1 to %d", value,
                         VCPUS_MAX);
    }
    json_object_set_new(resources, "vcpu", json_integer((json_int_t)count));
    return true;
}

bool body_set_time(json_t *body, const char *key, const struct arguments *arguments,
                   const char *flag, struct error *err)
{
    const char *value = flag_value(arguments, flag);
    uint64_t ms = 0;
    if (value == NULL) {
        return true;
    }
    if (!value_milliseconds(value, &ms, err)) {
        return error_wrap(err, "--%s", flag);
    }
    json_object_set_new(body, key,
                        json_sprintf("%" PRIu64 ".%03" PRIu64 "s", ms / 1000, ms % 1000));
    return true;
}

static bool set_idle_timeout(json_t *body, const char *value, struct error *err)
{
    uint64_t ms = 0;
    if (value == NULL) {
        return true;
    }
    if (!value_milliseconds(value, &ms, err)) {
        return error_wrap(err, "--idle-timeout");
    }
    uint64_t whole_seconds = (ms + 999) / 1000;
    json_object_set_new(body, "idle_timeout", json_sprintf("%" PRIu64 "s", whole_seconds));
    json_object_set_new(body, "idle_action", json_string("delete"));
    return true;
}

/* As with docker, `-e NAME` passes on nothing if NAME is not set here. */
bool body_set_pairs(json_t *body, const char *field, const struct arguments *arguments,
                    const char *flag, struct error *err)
{
    json_auto_t *pairs = json_object();
    size_t cursor = 0;
    for (const char *pair; (pair = flag_next_value(arguments, flag, &cursor)) != NULL;) {
        size_t key_length = strcspn(pair, "=");
        bool has_value = pair[key_length] == '=';
        if (key_length == 0 || (!has_value && text_equal(flag, "metadata"))) {
            return error_set(err, ERR_INVALID, "--%s needs the form KEY=VALUE", flag);
        }
        AUTO_FREE char *key = text_of_bytes(BYTES_OF(pair, key_length));
        const char *value = has_value ? pair + key_length + 1 : getenv(key);
        if (value != NULL && json_object_set_new(pairs, key, json_string(value)) != 0) {
            return fail_as_not_text(flag, key, err); /* the value may be a secret */
        }
    }
    if (json_object_size(pairs) > 0) {
        json_object_set(body, field, pairs);
    }
    return true;
}

bool body_set_shape(json_t *body, const struct arguments *arguments, struct error *err)
{
    json_t *resources = json_object();
    json_object_set_new(body, "resources", resources);
    return set_cpus(resources, arguments, err) && set_size(resources, &memory_flag, arguments, err);
}

json_t *sandbox_body(const struct arguments *arguments, const char *default_idle_timeout,
                     struct error *err)
{
    json_t *resources = json_object();
    json_auto_t *body =
        json_pack("{s:s, s:o}", "template", default_template, "resources", resources);
    const char *idle_timeout = flag_value(arguments, "idle-timeout");
    bool is_valid =
        body_set_text(body, "template", arguments, "template", err) &&
        body_set_text(body, "name", arguments, "name", err) &&
        set_cpus(resources, arguments, err) && set_size(resources, &memory_flag, arguments, err) &&
        set_size(resources, &disk_flag, arguments, err) &&
        body_set_pairs(body, "env", arguments, "env", err) &&
        body_set_pairs(body, "metadata", arguments, "metadata", err) &&
        set_idle_timeout(body, idle_timeout ? idle_timeout : default_idle_timeout, err) &&
        policy_add_to(body, arguments, err);
    return is_valid ? json_incref(body) : NULL;
}

json_t *command_body(const struct arguments *arguments, const char *const *argv, struct error *err)
{
    json_t *words = json_array();
    json_auto_t *body = json_pack("{s:o}", "command", words);
    for (; *argv != NULL; argv++) {
        if (json_array_append_new(words, json_string(*argv)) != 0) {
            error_set(err, ERR_INVALID, "the command's word `%s` is not UTF-8", *argv);
            return NULL;
        }
    }
    bool is_valid = body_set_text(body, "user", arguments, "user", err) &&
                    body_set_text(body, "cwd", arguments, "workdir", err) &&
                    body_set_pairs(body, "env", arguments, "env", err) &&
                    body_set_time(body, "timeout", arguments, "timeout", err);
    return is_valid ? json_incref(body) : NULL;
}
