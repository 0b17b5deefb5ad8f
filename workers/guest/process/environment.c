#include "environment.h"

#include <string.h>

#include "common/core/map.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "sandbox/template.h"
#include "sandbox/trust.h"
#include "schemas/guest_paths.h"
#include "shell.h"

static bool merge(struct map *variables, const struct variable_list *layer, struct error *err)
{
    for (size_t i = 0; i < layer->count; i++) {
        const char *name = layer->items[i].name;
        if (text_is_empty(name) || strchr(name, '=') != NULL) {
            return error_invalid(err, "env", "`%s` cannot be the name of a variable", name);
        }
        map_put(variables, name, (void *)&layer->items[i]);
    }
    return true;
}

static char **flatten(const struct map *variables)
{
    size_t table_size = (map_count(variables) + 1) * sizeof(char *);
    size_t text_size = 0;
    MAP_FOREACH(const struct variable, variable, variables) {
        text_size += strlen(variable->name) + strlen(variable->value) + sizeof("=");
    }
    char **environment = memory_new(1, table_size + text_size);
    char **entry = environment;
    char *text = (char *)environment + table_size;
    MAP_FOREACH(const struct variable, variable, variables) {
        *entry++ = text;
        text = stpcpy(stpcpy(stpcpy(text, variable->name), "="), variable->value) + 1;
    }
    return environment;
}

char **environment_build(const struct user *user, const struct variable_list *sandbox_variables,
                         const struct command *command, struct error *err)
{
    static const struct variable terminal_type = {"TERM", "xterm-256color"};
    const struct variable defaults[] = {
        {"PATH", DEFAULT_PATH},  {"HOME", user->home}, {"USER", user->name},
        {"LOGNAME", user->name}, {"LANG", "C.UTF-8"},
    };
    const struct variable_list layers[] = {
        {defaults, COUNT_OF(defaults)},
        {&terminal_type, command->terminal.columns > 0 ? 1 : 0},
        trust_variables(),
        template_get()->config.env,
        *sandbox_variables,
        command->env,
    };
    __attribute__((cleanup(map_clear))) struct map variables = {0};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (!merge(&variables, &layers[i], err)) {
            return NULL;
        }
    }
    const struct variable *path = map_get(&variables, "PATH");
    struct variable kept_path = {SHELL_PATH_VARIABLE, path->value};
    if (shell_needs_path(command)) {
        map_put(&variables, kept_path.name, &kept_path);
    }
    return flatten(&variables);
}

const char *environment_get(char *const *environment, const char *name)
{
    for (char *const *entry = environment; *entry != NULL; entry++) {
        const char *rest = text_after(*entry, name);
        if (rest != NULL && rest[0] == '=') {
            return rest + 1;
        }
    }
    return NULL;
}
