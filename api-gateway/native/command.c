#include "command.h"

#include <ctype.h>

#include "cluster/rules.h"
#include "web/fields.h"

static bool is_identifier(const char *name)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_') {
        end++;
    }
    return *end == '\0' && !isdigit((unsigned char)name[0]);
}

static bool check_env_names(const struct variable_list *env, struct error *err)
{
    for (size_t i = 0; i < env->count; i++) {
        if (!is_identifier(env->items[i].name)) {
            return error_invalid(err, "env", "'%.64s' in env must match [A-Za-z_][A-Za-z0-9_]*",
                                 env->items[i].name);
        }
    }
    return true;
}

bool native_read_terminal_size(const json_t *object, struct terminal_size *size, struct error *err)
{
    return field_require(object, "cols", err) && field_require(object, "rows", err) &&
           field_number(object, "cols", 1, TERMINAL_SIZE_MAX, &size->columns, err) &&
           field_number(object, "rows", 1, TERMINAL_SIZE_MAX, &size->rows, err);
}

static bool read_size(const json_t *body, const char *field, struct terminal_size *size,
                      struct error *err)
{
    json_t *object = NULL;
    if (!field_object(body, field, &object, err)) {
        return false;
    }
    if (object == NULL || native_read_terminal_size(object, size, err)) {
        return true;
    }
    error_wrap(err, "%s", field);
    return error_detail(err, field);
}

/* What commands and terminals have in common, after the argv. */
static bool read_surroundings(struct request *request, const json_t *body, struct command *command,
                              struct error *err)
{
    return field_variables(request, body, "env", &command->env, err) &&
           field_text(body, "cwd", &command->cwd, err) &&
           field_text(body, "user", &command->user, err) &&
           field_text(body, "tag", &command->tag, err) &&
           field_duration(body, "timeout", &command->timeout_ms, err) &&
           check_env_names(&command->env, err) && rules_check_command(command, err);
}

bool native_read_command(struct request *request, const json_t *body, struct command *command,
                         struct error *err)
{
    return field_require(body, "command", err) &&
           field_texts(request, body, "command", &command->argv, err) &&
           field_bool(body, "stdin", &command->open_stdin, err) &&
           read_size(body, "pty", &command->terminal, err) &&
           read_surroundings(request, body, command, err);
}

bool native_read_terminal(struct request *request, const json_t *body, struct command *command,
                          struct error *err)
{
    static const char *const shell[] = {"/bin/sh"};
    if (!field_texts(request, body, "command", &command->argv, err)) {
        return false;
    }
    if (command->argv.count == 0) {
        command->argv = (struct texts){.items = shell, .count = COUNT_OF(shell)};
    }
    command->open_stdin = true;
    command->terminal = (struct terminal_size){TERMINAL_COLUMNS_DEFAULT, TERMINAL_ROWS_DEFAULT};
    return read_size(body, "size", &command->terminal, err) &&
           read_surroundings(request, body, command, err);
}
