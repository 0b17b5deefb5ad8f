/* Each shell gets a function from a command's title, such as "warren job", to its subcommands and
 * flags. The title grows by each word of the line that is one of those subcommands. Where neither
 * fits, the shell offers files. */
#include "common/core/memory.h"
#include "common/core/text.h"
#include "describe.h"

/* A quote or a backslash goes outside the quotes, which all three shells read alike. */
static void print_quoted(const char *text, FILE *out)
{
    fputs(" '", out);
    for (; *text != '\0'; text++) {
        if (*text == '\'' || *text == '\\') {
            fprintf(out, "'\\%c'", *text);
        } else {
            fputc(*text, out);
        }
    }
    fputc('\'', out);
}

/* A word and its help, as one shell word. */
static void print_choice(const char *word, const char *help, FILE *out)
{
    AUTO_FREE char *choice = text_format("%s\t%s", word, help);
    fputs(" \\\n       ", out);
    print_quoted(choice, out);
}

static void print_flag(const struct flag *flag, FILE *out)
{
    AUTO_FREE char *word = text_format("--%s", flag->name);
    print_choice(word, flag->help, out);
}

static void print_choices(const struct command_definition *command, FILE *out)
{
    fputs("printf '%s\\n'", out);
    for (size_t i = 0; command->subcommands != NULL && command->subcommands[i] != NULL; i++) {
        print_choice(command->subcommands[i]->name, command->subcommands[i]->summary, out);
    }
    for_each_flag(command, print_flag, out);
}

/* ---- bash and zsh ---- */

static void print_case(const char *title, const struct command_definition *command, FILE *out)
{
    fprintf(out, "    '%s') ", title);
    print_choices(command, out);
    fputs(" ;;\n", out);
}

static void print_choices_function(FILE *out)
{
    fputs("_warren_choices() {\n    case $1 in\n", out);
    for_each_command(print_case, out);
    fputs("    *) return 1 ;;\n    esac\n}\n\n", out);
}

void print_bash_completion(FILE *out)
{
    print_choices_function(out);
    fputs("_warren() {\n"
          "    local title=warren typed=${COMP_WORDS[COMP_CWORD]} word\n"
          "    COMPREPLY=()\n"
          "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
          "        [[ $word == -- ]] && return\n"
          "        _warren_choices \"$title $word\" >/dev/null && title+=\" $word\"\n"
          "    done\n"
          "    while read -r word _; do\n"
          "        if [[ $word == \"$typed\"* && ($typed == -* || $word != -*) ]]; then\n"
          "            COMPREPLY+=(\"$word\")\n"
          "        fi\n"
          "    done < <(_warren_choices \"$title\")\n"
          "}\n\n"
          "complete -o default -F _warren warren\n",
          out);
}

void print_zsh_completion(FILE *out)
{
    fputs("#compdef warren\n\n", out);
    print_choices_function(out);
    fputs("local title=warren word tab=$'\\t'\n"
          "local -a choices\n"
          "for word in \"${(@)words[2,CURRENT-1]}\"; do\n"
          "    [[ $word == -- ]] && { _files; return }\n"
          "    _warren_choices \"$title $word\" >/dev/null && title+=\" $word\"\n"
          "done\n"
          "choices=(${(f)\"$(_warren_choices $title)\"})\n"
          "[[ $words[CURRENT] == -* ]] || choices=(${choices:#-*})\n"
          "choices=(${choices/$tab/:})\n"
          "_describe warren choices || _files\n",
          out);
}

/* ---- fish ---- */

static void print_fish_case(const char *title, const struct command_definition *command, FILE *out)
{
    fprintf(out, "    case '%s'\n        ", title);
    print_choices(command, out);
    fputc('\n', out);
}

void print_fish_completion(FILE *out)
{
    fputs("function __warren_choices\n    switch $argv[1]\n", out);
    for_each_command(print_fish_case, out);
    fputs("    case '*'\n        return 1\n    end\nend\n\n"
          "function __warren_fitting\n"
          "    set -l title warren\n"
          "    for word in (commandline -opc)[2..]\n"
          "        test \"$word\" = --; and return 1\n"
          "        __warren_choices \"$title $word\" >/dev/null; and set title \"$title $word\"\n"
          "    end\n"
          "    if string match -q -- '-*' (commandline -ct)\n"
          "        __warren_choices $title | string match -- '-*'\n"
          "    else\n"
          "        __warren_choices $title | string match -v -- '-*'\n"
          "    end\n"
          "end\n\n"
          "complete -c warren -f -n '__warren_fitting >/dev/null' -a '(__warren_fitting)'\n",
          out);
}
