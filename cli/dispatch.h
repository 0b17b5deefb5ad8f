/* From a command line to its command, or to help. */
#pragma once

#include "command.h"

/* `warren` itself, whose subcommands are all the others. */
extern const struct command_definition root_command;

/* A command's own flags, and those that every command has. */
struct syntax command_syntax(const struct command_definition *command);

/* `words` follow the program's name, and end in NULL. Returns the exit status. */
int dispatch(char **words);
