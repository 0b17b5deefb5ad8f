/* Manual pages, in roff. */
#include <inttypes.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "describe.h"
#include "dispatch.h"

/* Ends the line. Nothing in the text becomes a request or an escape. */
static void print_text(const char *text, FILE *out)
{
    for (const char *letter = text; *letter != '\0'; letter++) {
        if (*letter == '.' && (letter == text || letter[-1] == '\n')) {
            fputs("\\&.", out);
        } else if (*letter == '\\') {
            fputs("\\e", out);
        } else if (*letter == '-') {
            fputs("\\-", out);
        } else if (*letter == '\'') {
            fputs("\\(aq", out);
        } else if (*letter == '`') {
            fputs("\\(ga", out);
        } else {
            fputc(*letter, out);
        }
    }
    fputc('\n', out);
}

static void print_head(const char *name, int section, const char *summary, FILE *out)
{
    fprintf(out, ".TH %s %d \"\" \"Warren " WARREN_VERSION "\"\n.nh\n.ad l\n", name, section);
    fprintf(out, ".SH NAME\n%s \\- ", name);
    print_text(summary, out);
}

static void print_foot(FILE *out)
{
    fputs(".SH SEE ALSO\n.BR warren (1),\n", out);
    for (const struct daemon_name *daemon = daemon_names; daemon->name != NULL; daemon++) {
        fprintf(out, ".BR warren\\-%s (8),\n", daemon->name);
    }
    fputs(".BR warren.conf (5)\n.PP\nThe whole manual is in /usr/share/doc/warren.\n", out);
}

static void print_item(const char *term, const char *help, FILE *out)
{
    fputs(".TP\n.B\n", out);
    print_text(term, out);
    print_text(help, out);
}

static void print_flag(const struct flag *flag, FILE *out)
{
    AUTO_BUFFER term = {0};
    if (flag->letter != 0) {
        buffer_printf(&term, "-%c, ", flag->letter);
    }
    buffer_printf(&term, "--%s", flag->name);
    if (flag->placeholder != NULL) {
        buffer_printf(&term, " %s", flag->placeholder);
    }
    print_item(buffer_text(&term), flag->help, out);
}

static void print_own_flag(const struct flag *flag, FILE *out)
{
    struct syntax common = command_syntax(&root_command);
    for (size_t i = 0; flag_at(&common, i) != NULL; i++) {
        if (flag_at(&common, i) == flag) {
            return;
        }
    }
    print_flag(flag, out);
}

static void print_details(const struct command_definition *command, FILE *out)
{
    if (command->details != NULL) {
        fputs(".PP\n.nf\n", out);
        print_text(command->details, out);
        fputs(".fi\n", out);
    }
}

static void print_command(const char *title, const struct command_definition *command, FILE *out)
{
    if (command == &root_command) {
        return;
    }
    AUTO_FREE char *usage = text_format("%s %s", title, command->operands ? command->operands : "");
    AUTO_FREE char *summary = text_format("%s.", command->summary);
    fputs(".SS\n", out);
    print_text(usage, out);
    print_text(summary, out);
    for_each_flag(command, print_own_flag, out);
    print_details(command, out);
}

void print_command_page(FILE *out)
{
    print_head(root_command.name, 1, root_command.summary, out);
    fputs(".SH SYNOPSIS\n.B warren\nCOMMAND [FLAGS] [OPERANDS]\n.SH DESCRIPTION\n", out);
    print_details(&root_command, out);
    fputs(".SH FLAGS OF EVERY COMMAND\n", out);
    for_each_flag(&root_command, print_flag, out);
    fputs(".SH COMMANDS\n", out);
    for_each_command(print_command, out);
    print_foot(out);
}

void print_daemon_page(const struct daemon_name *daemon, const char *summary, FILE *out)
{
    AUTO_FREE char *name = text_format("warren\\-%s", daemon->name);
    print_head(name, 8, summary, out);
    fprintf(out, ".SH SYNOPSIS\n.B %s\n[FLAGS]\n.SH FLAGS\n", name);
    fputs("Each is also a variable, and a key in\n.BR warren.conf (5).\n", out);
    for_each_setting(daemon->program, print_flag, out);
    fputs(".SH EXIT STATUS\n"
          "0 after SIGINT or SIGTERM, 1 if it cannot start, and 2 for a bad setting.\n",
          out);
    print_foot(out);
}

static void print_setting(const struct setting *setting, FILE *out)
{
    AUTO_FREE char *readers = readers_of(setting);
    AUTO_FREE char *term =
        text_format("%s = %s", setting->name,
                    setting->kind == SETTING_SWITCH ? "true|false" : setting->placeholder);
    AUTO_BUFFER help = {0};
    buffer_printf(&help, "%s.", setting->help);
    if (setting->kind == SETTING_NUMBER) {
        buffer_printf(&help, " From %" PRIu64 " to %" PRIu64 ".", setting->min, setting->max);
    }
    if (!text_is_empty(setting->fallback)) {
        buffer_printf(&help, " Default: %s.", setting->fallback);
    }
    buffer_printf(&help, " Read by: %s.", readers);
    print_item(term, buffer_text(&help), out);
}

void print_settings_page(FILE *out)
{
    print_head("warren.conf", 5, "The settings of Warren's daemons", out);
    fputs(".SH DESCRIPTION\n", out);
    print_text("/etc/warren/warren.conf has one `key = value` on each line. A value may be quoted, "
               "and # begins a comment. A DURATION is such as 30s, 5m, 6h or 7d. A key that is "
               "unknown or set twice, or a bad value, stops each daemon from starting.\n\n"
               "The key pool_max is also the flag --pool-max and the variable WARREN_POOL_MAX. "
               "Flags win over variables, and those over the file.",
               out);
    fputs(".SH SETTINGS\n", out);
    const struct setting *setting = NULL;
    for (size_t i = 0; (setting = setting_at(i)) != NULL; i++) {
        if (belongs_in_file(setting)) {
            print_setting(setting, out);
        }
    }
    print_foot(out);
}
