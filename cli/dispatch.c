#include "dispatch.h"

#include <assert.h>
#include <signal.h>

#include "api/server.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/spelling.h"
#include "terminal/report.h"
#include "terminal/stdio_streams.h"

enum {
    NAME_COLUMN = 14,
};

static const struct command_definition *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.def"
#undef COMMAND
    NULL,
};

const struct command_definition root_command = {
    .name = "warren",
    .summary = "Run code in microVM sandboxes",
    .details = "Start a server on this machine, and run a command in a sandbox:\n"
               "  warren up --detach\n"
               "  warren run -- python3 -c 'print(6 * 7)'\n\n"
               "A SANDBOX is a name, an id, or the start of an id. To use a server elsewhere,\n"
               "set WARREN_URL and WARREN_API_KEY.",
    .subcommands = commands,
};

static const struct flag common_flags[] = {
    {"json", 0, NULL, "Print results and errors as JSON"},
    {"url", 0, "URL", "The server (default: $WARREN_URL, then a local `warren up`)"},
    {"help", 'h', NULL, "Show this help"},
    {0},
};

/* How far the command line has been understood. */
struct invocation {
    const struct command_definition *command;
    struct buffer title; /* such as "warren job ls" */
    struct arguments arguments;
    bool wants_help;
};

struct syntax command_syntax(const struct command_definition *command)
{
    struct syntax syntax = command->syntax;
    assert(syntax.tables[FLAG_TABLES_MAX - 1] == NULL);
    syntax.tables[FLAG_TABLES_MAX - 1] = common_flags;
    if (command->subcommands != NULL) {
        syntax.verbatim_from = 1;
    }
    return syntax;
}

static char *usage_of(struct invocation *invocation)
{
    const struct command_definition *command = invocation->command;
    const char *operands = command->subcommands != NULL ? "COMMAND" : command->operands;
    return text_format("%s [FLAGS]%s%s", buffer_text(&invocation->title), operands ? " " : "",
                       operands ? operands : "");
}

static int print_help(struct invocation *invocation)
{
    const struct command_definition *command = invocation->command;
    AUTO_FREE char *usage = usage_of(invocation);
    printf("Usage: %s\n\n%s.\n", usage, command->summary);
    if (command->subcommands != NULL) {
        puts("\nCommands (each has its own --help):");
        for (const struct command_definition *const *sub = command->subcommands; *sub; sub++) {
            printf("  %-*s%s\n", NAME_COLUMN, (*sub)->name, (*sub)->summary);
        }
    }
    puts("\nFlags:");
    struct syntax syntax = command_syntax(command);
    flags_print_help(&syntax, stdout);
    if (command->details != NULL) {
        printf("\n%s\n", command->details);
    }
    return 0;
}

static bool descend(struct invocation *invocation, const char *name, struct error *err)
{
    struct spelling spelling = {.typed = name};
    AUTO_BUFFER choices = {0};
    for (const struct command_definition *const *sub = invocation->command->subcommands; *sub;
         sub++) {
        if (text_equal((*sub)->name, name) || ((*sub)->alias && text_equal((*sub)->alias, name))) {
            invocation->command = *sub;
            buffer_printf(&invocation->title, " %s", (*sub)->name);
            return true;
        }
        spelling_offer(&spelling, (*sub)->name);
        buffer_printf(&choices, "%s%s", choices.size > 0 ? ", " : "", (*sub)->name);
    }
    if (spelling.nearest != NULL) {
        return error_set(err, ERR_INVALID, "unknown command `%s`: did you mean `%s`?", name,
                         spelling.nearest);
    }
    if (invocation->command == &root_command) {
        return error_set(err, ERR_INVALID, "unknown command `%s`", name);
    }
    return error_set(err, ERR_INVALID, "unknown command `%s`: choose one of %s", name,
                     buffer_text(&choices));
}

static int refuse(struct invocation *invocation, struct error *err)
{
    error_set(err, ERR_INVALID, "%s (see `%s --help`)", err->message,
              buffer_text(&invocation->title));
    return report_failure(err);
}

static int run_parsed(struct invocation *invocation)
{
    const struct command_definition *command = invocation->command;
    const struct arguments *arguments = &invocation->arguments;
    struct error err;
    if (arguments->operand_count > command->operands_max) {
        error_set(&err, ERR_INVALID, "unexpected `%s`", arguments->operands[command->operands_max]);
        return refuse(invocation, &err);
    }
    if (arguments->operand_count < command->operands_min) {
        error_set(&err, ERR_INVALID, "expected %s", command->operands);
        return refuse(invocation, &err);
    }
    if (!command->is_offline) {
        if (!server_find(flag_value(arguments, "url"), &server, &err)) {
            return report_failure(&err);
        }
        curl_global_init(CURL_GLOBAL_DEFAULT);
    }
    stdio_ensure_open();
    signal(SIGPIPE, SIG_IGN);
    int status = command->run(arguments);
    return status == 0 ? report_finish() : status;
}

static int run_unparsed(struct invocation *invocation, char **words)
{
    static char help_flag[] = "--help";
    if (invocation->wants_help) {
        return invocation->command->run_unparsed((char *[]){help_flag, NULL});
    }
    if (invocation->arguments.flag_count > 0) {
        struct error err;
        error_set(&err, ERR_INVALID, "--%s does not apply here",
                  invocation->arguments.flags[0].flag->name);
        return refuse(invocation, &err);
    }
    return invocation->command->run_unparsed(words);
}

static int interpret(struct invocation *invocation, char **words)
{
    struct arguments *arguments = &invocation->arguments;
    struct error err;
    while (invocation->command->run_unparsed == NULL) {
        struct syntax syntax = command_syntax(invocation->command);
        bool parsed = arguments_parse(arguments, &syntax, words, &err);
        if (flag_given(arguments, "json")) {
            report_use_json();
        }
        if (!parsed) {
            return refuse(invocation, &err);
        }
        invocation->wants_help = invocation->wants_help || flag_given(arguments, "help");
        if (invocation->command->subcommands == NULL) {
            return invocation->wants_help ? print_help(invocation) : run_parsed(invocation);
        }
        if (arguments->operand_count == 0) {
            return print_help(invocation);
        }
        words = arguments->operands + 1;
        if (text_equal(arguments->operands[0], "help")) {
            invocation->wants_help = true;
        } else if (!descend(invocation, arguments->operands[0], &err)) {
            return refuse(invocation, &err);
        }
    }
    return run_unparsed(invocation, words);
}

int dispatch(char **words)
{
    struct invocation invocation = {.command = &root_command};
    buffer_append_text(&invocation.title, root_command.name);
    if (text_equal(words[0], "--version")) {
        invocation.command = &version_command;
        words++;
    }
    int status = interpret(&invocation, words);
    arguments_free(&invocation.arguments);
    buffer_free(&invocation.title);
    return status;
}
