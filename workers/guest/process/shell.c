#include "shell.h"

#include <string.h>
#include <unistd.h>

#include "boot/mounts.h"
#include "common/core/memory.h"
#include "common/core/text.h"

static bool is_missing(const char *program, const char *shell)
{
    return text_equal(program, shell) && access(shell, X_OK) != 0;
}

struct command *shell_substitute(const struct command *command)
{
    /* The first is room for BusyBox, which takes the name of its program as an argument. */
    AUTO_FREE const char **words = NEW_ARRAY(const char *, command->argv.count + 1);
    memcpy(&words[1], command->argv.items, command->argv.count * sizeof(*words));
    struct command changed = *command;
    changed.argv.items = &words[1];
    if (is_missing(words[1], "/bin/bash")) {
        words[1] = "/bin/sh";
    }
    if (is_missing(words[1], "/bin/sh")) {
        words[0] = SYSTEM_FOLDER "/bin/busybox";
        words[1] = "sh";
        changed.argv = (struct texts){words, command->argv.count + 1};
    }
    return MESSAGE_COPY(command, &changed);
}

bool shell_needs_path(const struct command *command)
{
    for (size_t i = 1; i < command->argv.count && command->argv.items[i][0] == '-'; i++) {
        if (strchr(command->argv.items[i], 'l') != NULL) {
            return access(SHELL_PATH_SCRIPT, F_OK) == 0;
        }
    }
    return false;
}
