#include "rules.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "common/core/text.h"

enum {
    TEMPLATE_NAME_MAX = 255,
    NODE_LABELS_MAX = 32,
    DIGEST_DIGITS_MIN = 12,
    DIGEST_DIGITS_MAX = 64,
};

static const char name_characters[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";

static bool is_made_of(const char *text, const char *characters, size_t min, size_t max)
{
    size_t length = strspn(text, characters);
    return text[length] == '\0' && length >= min && length <= max;
}

/* What may follow a template's name: nothing, a tag or a digest. */
static bool is_template_version(const char *version)
{
    const char *tag = text_after(version, ":");
    if (tag != NULL) {
        return tag[0] != '.' && tag[0] != '-' &&
               is_made_of(tag, name_characters, 1, TEMPLATE_TAG_MAX);
    }
    const char *digits = text_after(version, "@sha256:");
    if (digits == NULL) {
        digits = text_after(version, "@blake3:");
    }
    if (digits != NULL) {
        return is_made_of(digits, "0123456789abcdef", DIGEST_DIGITS_MIN, DIGEST_DIGITS_MAX);
    }
    return version[0] == '\0';
}

bool rules_check_template(const char *reference, struct error *err)
{
    if (text_is_empty(reference)) {
        return error_invalid(err, "template", "template is required");
    }
    size_t name_length = strspn(reference, name_characters);
    if (name_length == 0 || name_length > TEMPLATE_NAME_MAX ||
        strlen(reference) > TEMPLATE_REFERENCE_MAX ||
        !is_template_version(reference + name_length)) {
        return error_invalid(err, "template",
                             "template must be NAME, NAME:TAG or NAME@sha256:HEX, not '%.64s'",
                             reference);
    }
    return true;
}

bool rules_check_snapshot_reference(const char *reference, struct error *err)
{
    return text_is_empty(reference) ||
           is_made_of(reference, name_characters, 1, TEMPLATE_NAME_MAX) ||
           error_invalid(err, "name",
                         "a snapshot's name has up to %d letters, digits, '.', '_' and '-'",
                         TEMPLATE_NAME_MAX);
}

bool rules_check_snapshot_name(const char *name, struct error *err)
{
    return rules_check_snapshot_reference(name, err) &&
           (text_after(name, SNAPSHOT_ID_PREFIX) == NULL ||
            error_invalid(err, "name", "only ids begin with " SNAPSHOT_ID_PREFIX));
}

static bool check_length(const char *text, size_t max, const char *field, struct error *err)
{
    return text == NULL || strlen(text) <= max ||
           error_invalid(err, field, "%s is longer than %zu bytes", field, max);
}

/* 0 asks for the default. */
static bool check_size(uint64_t value, uint64_t min, uint64_t max, const char *field,
                       struct error *err)
{
    return value == 0 || (value >= min && value <= max) ||
           error_invalid(err, field, "%s must be from %" PRIu64 " to %" PRIu64, field, min, max);
}

bool rules_check_deadline(uint64_t timeout_ms, const char *field, struct error *err)
{
    return timeout_ms <= DEADLINE_SECONDS_MAX * UINT64_C(1000) ||
           error_invalid(err, field, "%s is longer than %u seconds", field, DEADLINE_SECONDS_MAX);
}

bool rules_check_env(const struct variable_list *env, struct error *err)
{
    if (env->count > ENV_COUNT_MAX) {
        return error_invalid(err, "env", "env has more than %d variables", ENV_COUNT_MAX);
    }
    size_t total = 0;
    for (size_t i = 0; i < env->count; i++) {
        const char *name = env->items[i].name;
        size_t value_length = strlen(env->items[i].value);
        if (name[0] == '\0' || strlen(name) > ENV_NAME_MAX || strchr(name, '=') != NULL) {
            return error_invalid(err, "env",
                                 "a name in env must have 1 to %d bytes and no '=': '%.64s'",
                                 ENV_NAME_MAX, name);
        }
        if (value_length > ENV_VALUE_MAX) {
            return error_invalid(err, "env", "env.%s is longer than %d bytes", name, ENV_VALUE_MAX);
        }
        total += strlen(name) + value_length;
    }
    return total <= ENV_TOTAL_MAX ||
           error_invalid(err, "env", "env is larger than %d bytes in all", ENV_TOTAL_MAX);
}

static bool check_metadata_entry(const char *key, const json_t *value, struct error *err)
{
    if (key[0] == '\0' || strlen(key) > METADATA_KEY_MAX) {
        return error_invalid(err, "metadata", "a key in metadata must have 1 to %d bytes",
                             METADATA_KEY_MAX);
    }
    if (!json_is_string(value) && !json_is_integer(value) && !json_is_boolean(value)) {
        return error_invalid(err, "metadata",
                             "metadata.%s must be a string, an integer or a boolean", key);
    }
    return json_string_length(value) <= METADATA_VALUE_MAX ||
           error_invalid(err, "metadata", "metadata.%s is longer than %d bytes", key,
                         METADATA_VALUE_MAX);
}

bool rules_check_metadata(const char *metadata_json, struct error *err)
{
    if (text_is_empty(metadata_json)) {
        return true;
    }
    json_auto_t *metadata = json_loads(metadata_json, 0, NULL);
    if (!json_is_object(metadata)) {
        return error_invalid(err, "metadata", "metadata must be an object without NUL characters");
    }
    if (json_object_size(metadata) > METADATA_COUNT_MAX) {
        return error_invalid(err, "metadata", "metadata has more than %d entries",
                             METADATA_COUNT_MAX);
    }
    size_t total = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(metadata, key, value) {
        if (!check_metadata_entry(key, value, err)) {
            return false;
        }
        total += strlen(key) + json_string_length(value);
    }
    return total <= METADATA_TOTAL_MAX ||
           error_invalid(err, "metadata", "metadata is larger than %d bytes in all",
                         METADATA_TOTAL_MAX);
}

static bool check_node_labels(const struct variable_list *labels, struct error *err)
{
    if (labels->count > NODE_LABELS_MAX) {
        return error_invalid(err, "node_labels", "node_labels has more than %d entries",
                             NODE_LABELS_MAX);
    }
    for (size_t i = 0; i < labels->count; i++) {
        if (!check_length(labels->items[i].name, ENV_NAME_MAX, "node_labels", err) ||
            !check_length(labels->items[i].value, LABEL_MAX, "node_labels", err)) {
            return false;
        }
    }
    return true;
}

bool rules_check_spec(const struct sandbox_spec *spec, struct error *err)
{
    return rules_check_template(spec->template_reference, err) &&
           check_length(spec->name, LABEL_MAX, "name", err) &&
           check_size(spec->vcpus, 1, VCPUS_MAX, "resources.vcpu", err) &&
           check_size(spec->memory_mib, MEMORY_MIB_MIN, MEMORY_MIB_MAX, "resources.memory_mib",
                      err) &&
           check_size(spec->disk_mib, 1, DISK_MIB_MAX, "resources.disk_mib", err) &&
           rules_check_env(&spec->env, err) && rules_check_metadata(spec->metadata_json, err) &&
           check_node_labels(&spec->node_labels, err) &&
           rules_check_deadline(spec->deadline.timeout_ms, "timeout", err);
}

static bool check_argv(const struct texts *argv, struct error *err)
{
    if (argv->count == 0 || argv->items[0][0] == '\0') {
        return error_invalid(err, "command", "command must name a program");
    }
    if (argv->count > ARGV_COUNT_MAX) {
        return error_invalid(err, "command", "command has more than %d arguments", ARGV_COUNT_MAX);
    }
    size_t total = 0;
    for (size_t i = 0; i < argv->count; i++) {
        total += strlen(argv->items[i]);
    }
    return total <= ARGV_TOTAL_MAX ||
           error_invalid(err, "command", "command is larger than %d bytes in all", ARGV_TOTAL_MAX);
}

static bool check_cwd(const char *cwd, struct error *err)
{
    if (text_is_empty(cwd)) {
        return true;
    }
    bool has_drive = isalpha((unsigned char)cwd[0]) && cwd[1] == ':' &&
                     (cwd[2] == '\\' || cwd[2] == '/' || cwd[2] == '\0');
    if (has_drive || text_after(cwd, "\\\\") != NULL) {
        return error_invalid(err, "cwd", "cwd is a Windows path, and sandboxes run Linux");
    }
    for (const char *character = cwd; *character != '\0'; character++) {
        if (iscntrl((unsigned char)*character)) {
            return error_invalid(err, "cwd", "cwd holds a control character");
        }
    }
    return check_length(cwd, GUEST_PATH_MAX, "cwd", err);
}

bool rules_check_command(const struct command *command, struct error *err)
{
    return check_argv(&command->argv, err) && rules_check_env(&command->env, err) &&
           check_cwd(command->cwd, err) && check_length(command->user, LABEL_MAX, "user", err) &&
           check_length(command->tag, LABEL_MAX, "tag", err) &&
           check_size(command->terminal.columns, 1, TERMINAL_SIZE_MAX, "pty", err) &&
           check_size(command->terminal.rows, 1, TERMINAL_SIZE_MAX, "pty", err);
}
