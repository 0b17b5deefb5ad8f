#include "up/up.h"
#include "command.h"

const struct command_definition up_command = {
    .name = "up",
    .summary = "Start a whole Warren on this machine",
    .run_unparsed = up_main,
};
