#include "common/core/memory.h"
#include "common/core/text.h"
#include "describe.h"
#include "dispatch.h"

const struct daemon_name daemon_names[] = {
    {PROGRAM_GATEWAY, "gateway"},
    {PROGRAM_BROKER, "broker"},
    {PROGRAM_WORKER, "worker"},
    {PROGRAM_EGRESS, "egress"},
    {0},
};

char *readers_of(const struct setting *setting)
{
    AUTO_BUFFER names = {0};
    for (const struct daemon_name *daemon = daemon_names; daemon->name != NULL; daemon++) {
        if ((setting->programs & daemon->program) != 0) {
            buffer_printf(&names, "%s%s", names.size > 0 ? ", " : "", daemon->name);
        }
    }
    return text_copy(names.size > 0 ? buffer_text(&names) : "warren up");
}

bool belongs_in_file(const struct setting *setting)
{
    return setting->value != &settings.config && setting->value != &settings.teardown &&
           setting->value != &settings.workers && setting->value != &settings.data_dir;
}

static void walk(const char *title, const struct command_definition *command, command_fn visit,
                 FILE *out)
{
    visit(title, command, out);
    for (size_t i = 0; command->subcommands != NULL && command->subcommands[i] != NULL; i++) {
        AUTO_FREE char *longer = text_format("%s %s", title, command->subcommands[i]->name);
        walk(longer, command->subcommands[i], visit, out);
    }
}

void for_each_command(command_fn visit, FILE *out)
{
    walk(root_command.name, &root_command, visit, out);
}

void for_each_setting(enum program program, flag_fn visit, FILE *out)
{
    const struct setting *setting = NULL;
    for (size_t i = 0; (setting = setting_at(i)) != NULL; i++) {
        if ((setting->programs & program) == 0) {
            continue;
        }
        bool is_switch = setting->kind == SETTING_SWITCH;
        AUTO_FREE char *name = setting_flag(setting->name);
        AUTO_FREE char *help = is_switch || text_is_empty(setting->fallback)
                                   ? text_copy(setting->help)
                                   : text_format("%s [%s]", setting->help, setting->fallback);
        visit(&(struct flag){text_after(name, "--"), 0, is_switch ? NULL : setting->placeholder,
                             help},
              out);
    }
}

void for_each_flag(const struct command_definition *command, flag_fn visit, FILE *out)
{
    if (command == &up_command) {
        visit(&(struct flag){"detach", 'd', NULL, "Return once the cluster serves"}, out);
        for_each_setting(PROGRAM_UP, visit, out);
        return;
    }
    struct syntax syntax = command_syntax(command);
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = flag_at(&syntax, i)) != NULL; i++) {
        visit(flag, out);
    }
}
