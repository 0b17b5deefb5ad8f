/* Each source leaves its text for a setting, unless a stronger source has: flags first, then the
 * environment, then the file. */
#include "settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "file.h"
#include "setting_table.h"
#include "spelling.h"

enum {
    UP = PROGRAM_UP,
    GATEWAY = PROGRAM_GATEWAY,
    BROKER = PROGRAM_BROKER,
    WORKER = PROGRAM_WORKER,
    EGRESS = PROGRAM_EGRESS,
    DAEMONS = GATEWAY | BROKER | WORKER | EGRESS,

    FILE_SIZE_MAX = 1024 * 1024,
    HELP_COLUMN = 30,
};

struct settings settings;

static const struct setting table[] = {
#define TEXT(name, programs, fallback, placeholder, help) \
    {#name, &settings.name, SETTING_TEXT, programs, fallback, placeholder, help, 0, 0},
#define NUMBER(name, programs, fallback, min, max, help) \
    {#name, &settings.name, SETTING_NUMBER, programs, #fallback, "N", help, min, max},
#define DURATION(name, programs, fallback, help) \
    {#name, &settings.name##_ms, SETTING_DURATION, programs, fallback, "DURATION", help, 0, 0},
#define SWITCH(name, programs, help) \
    {#name, &settings.name, SETTING_SWITCH, programs, "false", "", help, 0, 0},
#include "schemas/settings.def"
};

/* What a source said of each setting. Text settings point into it. */
static char *given[COUNT_OF(table)];

const struct setting *setting_at(size_t index)
{
    return index < COUNT_OF(table) ? &table[index] : NULL;
}

const char *setting_given(const struct setting *setting)
{
    return given[setting - table];
}

char *setting_flag(const char *name)
{
    char *flag = text_format("--%s", name);
    for (char *letter = flag; (letter = strchr(letter, '_')) != NULL;) {
        *letter = '-';
    }
    return flag;
}

static char *variable_of(const char *name)
{
    char *variable = text_format("WARREN_%s", name);
    for (char *letter = variable; *letter != '\0'; letter++) {
        *letter = (char)toupper(*letter);
    }
    return variable;
}

/* `shown` is the name as the user wrote it. */
static const struct setting *find(unsigned programs, struct bytes shown, struct error *err)
{
    AUTO_FREE char *typed = text_of_bytes(shown);
    bool is_flag = text_after(typed, "--") != NULL;
    AUTO_FREE char *name = text_copy(is_flag ? typed + 2 : typed);
    for (char *letter = name; (letter = strchr(letter, '-')) != NULL;) {
        *letter = '_';
    }
    struct spelling spelling = {.typed = name};
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        if ((setting->programs & programs) != 0) {
            if (text_equal(setting->name, name)) {
                return setting;
            }
            spelling_offer(&spelling, setting->name);
        }
    }
    if (spelling.nearest == NULL) {
        error_set(err, ERR_INVALID, "`%s` is not a setting", typed);
    } else {
        AUTO_FREE char *hint =
            is_flag ? setting_flag(spelling.nearest) : text_copy(spelling.nearest);
        error_set(err, ERR_INVALID, "`%s` is not a setting; did you mean `%s`?", typed, hint);
    }
    return NULL;
}

/* Stores into `value`, which has the setting's type. */
static bool parse(const struct setting *setting, const char *text, void *value, struct error *err)
{
    switch (setting->kind) {
    case SETTING_TEXT:
        *(const char **)value = text;
        return true;
    case SETTING_NUMBER:
        return (text_to_number(text, setting->max, value) && *(uint64_t *)value >= setting->min) ||
               error_set(err, ERR_INVALID,
                         "`%s` is not a whole number from %" PRIu64 " to %" PRIu64, text,
                         setting->min, setting->max);
    case SETTING_DURATION:
        /* Zero is a value only of a setting that is off by default. */
        *(uint64_t *)value = 0;
        return text_to_duration(text, value) ||
               (text_equal(text, "0s") && text_equal(setting->fallback, "0s")) ||
               error_set(err, ERR_INVALID, "`%s` is not a duration such as 30s, 5m, 6h or 7d",
                         text);
    case SETTING_SWITCH:
        *(bool *)value = strcasecmp(text, "true") == 0 || text_equal(text, "1");
        return *(bool *)value || strcasecmp(text, "false") == 0 || text_equal(text, "0") ||
               error_set(err, ERR_INVALID, "`%s` is not true or false", text);
    }
    return false;
}

static bool check(const struct setting *setting, const char *text, struct error *err)
{
    union {
        const char *text;
        uint64_t number;
        bool on;
    } scratch;
    return parse(setting, text, &scratch, err);
}

static void keep(const struct setting *setting, const char *text)
{
    free(given[setting - table]);
    given[setting - table] = text_copy(text);
}

static bool read_flags(enum program program, char *const *arguments, struct error *err)
{
    while (*arguments != NULL) {
        const char *flag = *arguments++;
        if (text_after(flag, "--") == NULL) {
            return error_set(err, ERR_INVALID, "`%s` is not a flag", flag);
        }
        const char *equals = strchrnul(flag, '=');
        const struct setting *setting = find(program, BYTES_OF(flag, (size_t)(equals - flag)), err);
        if (setting == NULL) {
            return false;
        }
        const char *text = "true";
        if (*equals == '=') {
            text = equals + 1;
        } else if (setting->kind != SETTING_SWITCH && (text = *arguments++) == NULL) {
            return error_set(err, ERR_INVALID, "%s needs a value", flag);
        }
        if (!check(setting, text, err)) {
            return error_wrap(err, "%.*s", (int)(equals - flag), flag);
        }
        keep(setting, text);
    }
    return true;
}

static bool read_environment(enum program program, struct error *err)
{
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        AUTO_FREE char *variable = variable_of(setting->name);
        const char *text = getenv(variable);
        if (text_is_empty(text) || (setting->programs & program) == 0 ||
            given[setting - table] != NULL) {
            continue;
        }
        if (!check(setting, text, err)) {
            return error_wrap(err, "%s", variable);
        }
        keep(setting, text);
    }
    return true;
}

/* Text pasted from a web page often has no-break spaces. */
static size_t blank_length(const char *text)
{
    return isblank((unsigned char)text[0]) ? 1 : text_after(text, "\xc2\xa0") != NULL ? 2 : 0;
}

static char *trim(char *text)
{
    while (blank_length(text) > 0) {
        text += blank_length(text);
    }
    char *end = text;
    for (char *next = text; *next != '\0';) {
        size_t blank = blank_length(next);
        next += blank > 0 ? blank : 1;
        end = blank > 0 ? end : next;
    }
    *end = '\0';
    return text;
}

/* A value is quoted, or runs up to a comment that follows a blank. NULL if a quote is amiss. */
static char *unquote(char *value)
{
    if (value[0] == '"' || value[0] == '\'') {
        char *end = strchr(value + 1, value[0]);
        if (end == NULL || strchr("#", trim(end + 1)[0]) == NULL) {
            return NULL;
        }
        *end = '\0';
        return value + 1;
    }
    for (char *mark = value; (mark = strchr(mark, '#')) != NULL; mark++) {
        if (mark == value || isblank((unsigned char)mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return trim(value);
}

/* One file serves every daemon, so it may hold the others' settings too. */
static bool read_line(char *line, bool seen[COUNT_OF(table)], struct error *err)
{
    if (line[0] == '\0' || line[0] == '#') {
        return true;
    }
    const char *name = trim(strsep(&line, "="));
    const char *text = line == NULL ? NULL : unquote(trim(line));
    if (text == NULL) {
        return error_set(err, ERR_INVALID, "expected `key = value`");
    }
    const struct setting *setting = find(UP | DAEMONS, bytes_of_text(name), err);
    if (setting == NULL) {
        return false;
    }
    if (seen[setting - table]) {
        return error_set(err, ERR_INVALID, "`%s` is set twice", name);
    }
    seen[setting - table] = true;
    if (!check(setting, text, err)) {
        return error_wrap(err, "%s", name);
    }
    if (given[setting - table] == NULL) {
        keep(setting, text);
    }
    return true;
}

static bool read_file(const char *path, struct error *err)
{
    AUTO_BUFFER content = {0};
    if (!file_read(path, FILE_SIZE_MAX, &content, err)) {
        return false;
    }
    if (strlen(buffer_text(&content)) != content.size) {
        return error_set(err, ERR_INVALID, "%s holds NUL bytes; save it as UTF-8", path);
    }
    char *rest = (char *)content.data;
    rest += text_after(rest, "\xef\xbb\xbf") == NULL ? 0 : 3;
    bool seen[COUNT_OF(table)] = {0};
    for (size_t number = 1; rest != NULL; number++) {
        bool ends_in_crlf = text_after(rest + strcspn(rest, "\r\n"), "\r\n") != NULL;
        char *line = strsep(&rest, "\r\n");
        if (ends_in_crlf && rest != NULL) {
            rest++;
        }
        if (!read_line(trim(line), seen, err)) {
            return error_wrap(err, "%s, line %zu", path, number);
        }
    }
    return true;
}

static void apply(void)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct error checked_before;
        parse(&table[i], given[i] == NULL ? table[i].fallback : given[i], table[i].value,
              &checked_before);
    }
}

bool settings_load(enum program program, char *const *arguments, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        free(TAKE(given[i]));
    }
    bool loaded = read_flags(program, arguments, err) && read_environment(program, err);
    apply();
    if (loaded && !text_is_empty(settings.config)) {
        loaded = read_file(settings.config, err);
        apply();
    }
    return loaded;
}

void settings_export(void)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        AUTO_FREE char *variable = variable_of(table[i].name);
        if (table[i].value == &settings.config) {
            unsetenv(variable); /* its content is passed on instead */
        } else if (given[i] != NULL) {
            setenv(variable, given[i], 1);
        }
    }
}

void settings_print_help(enum program program, FILE *out)
{
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        if ((setting->programs & program) == 0) {
            continue;
        }
        AUTO_FREE char *flag = setting_flag(setting->name);
        AUTO_FREE char *usage = text_format("%s %s", flag, setting->placeholder);
        fprintf(out, "  %-*s %s", HELP_COLUMN, usage, setting->help);
        if (setting->kind != SETTING_SWITCH && !text_is_empty(setting->fallback)) {
            fprintf(out, " [%s]", setting->fallback);
        }
        fputc('\n', out);
    }
    fputs("\nEach flag is also a variable and a key in the settings file: --log-level is\n"
          "WARREN_LOG_LEVEL and log_level. Flags win over variables, and those over the file.\n",
          out);
}
