#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "describe.h"

enum {
    COMMENT_WIDTH = 96,
};

static void print_comment(const char *text, FILE *out)
{
    while (*text != '\0') {
        size_t length = strlen(text);
        const char *space = length > COMMENT_WIDTH ? memrchr(text, ' ', COMMENT_WIDTH) : NULL;
        if (space != NULL) {
            length = (size_t)(space - text);
        }
        fprintf(out, "# %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

static void print_setting(const struct setting *setting, FILE *out)
{
    AUTO_FREE char *readers = readers_of(setting);
    const char *form = setting->kind == SETTING_TEXT ? setting->placeholder : NULL;
    AUTO_FREE char *comment = text_format("%s%s%s. [%s]", form != NULL ? form : "",
                                          form != NULL ? ": " : "", setting->help, readers);
    const char *given = setting_given(setting);
    const char *value = given != NULL ? given : setting->fallback;
    fputc('\n', out);
    print_comment(comment, out);
    fprintf(out, "%s%s =%s%s\n", given != NULL ? "" : "#", setting->name,
            text_is_empty(value) ? "" : " ", value);
}

void print_settings_file(FILE *out)
{
    print_comment("The settings of all of Warren's daemons: see warren.conf(5). Those that are set "
                  "here run a whole cluster on this host. The others show their defaults. After a "
                  "change, restart the daemons that are named in brackets, which stops no sandbox.",
                  out);
    const struct setting *setting = NULL;
    for (size_t i = 0; (setting = setting_at(i)) != NULL; i++) {
        if (belongs_in_file(setting)) {
            print_setting(setting, out);
        }
    }
}
