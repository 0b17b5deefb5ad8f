/* What a command of `warren` is made of. To add one, define it in commands/ and give it a line in
 * commands.def. A group, such as `warren job`, is a command with subcommands. */
#pragma once

#include <stdint.h>

#include "syntax/flags.h"

#define ANY_NUMBER SIZE_MAX

struct command_definition {
    const char *name;
    const char *alias;    /* or NULL */
    const char *operands; /* as the usage line shows them */
    const char *summary;
    const char *details;  /* the rest of its help, or NULL */
    struct syntax syntax; /* --json, --url and --help are added to it */
    size_t operands_min;
    size_t operands_max;
    bool is_offline; /* it needs no server */

    /* Just one of these is set. Both functions return the exit status. */
    int (*run)(const struct arguments *arguments);
    int (*run_unparsed)(char **words);
    const struct command_definition *const *subcommands; /* ending in NULL */
};

#define COMMAND(name) extern const struct command_definition name##_command;
#include "commands.def"
#undef COMMAND
