#include "command.h"
#include "terminal/report.h"

static int print_version(const struct arguments *arguments)
{
    json_auto_t *result = json_pack("{s:s}", "version", WARREN_VERSION);
    report_result(result, "warren " WARREN_VERSION);
    return 0;
}

const struct command_definition version_command = {
    .name = "version",
    .summary = "Print this program's version",
    .is_offline = true,
    .run = print_version,
};
