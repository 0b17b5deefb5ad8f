#include "commands.h"

#include <stdio.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#if __has_include("up/up.h")
#include "up/up.h"
#endif

static int version_main(char **arguments)
{
    puts("warren " WARREN_VERSION);
    return 0;
}

static const struct {
    const char *name;
    int (*run)(char **arguments); /* what follows the command's name, ending in NULL */
} commands[] = {
#if __has_include("up/up.h")
    {"up", up_main},
#endif
    {"version", version_main},
};

int commands_run(char **arguments)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(arguments[0], commands[i].name)) {
            return commands[i].run(arguments + 1);
        }
    }
    fputs("warren: unknown command\n", stderr);
    return 1;
}
