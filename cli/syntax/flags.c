#include "flags.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/spelling.h"

enum {
    HELP_COLUMN = 26,
};

/* The syntax's flags in one row, or NULL past the last. */
const struct flag *flag_at(const struct syntax *syntax, size_t index)
{
    for (size_t i = 0; i < FLAG_TABLES_MAX; i++) {
        for (const struct flag *flag = syntax->tables[i]; flag != NULL && flag->name; flag++) {
            if (index-- == 0) {
                return flag;
            }
        }
    }
    return NULL;
}

static const struct flag *find_name(const struct syntax *syntax, const char *name,
                                    struct error *err)
{
    struct spelling spelling = {.typed = name};
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = flag_at(syntax, i)) != NULL; i++) {
        if (text_equal(flag->name, name)) {
            return flag;
        }
        spelling_offer(&spelling, flag->name);
    }
    if (spelling.nearest == NULL) {
        error_set(err, ERR_INVALID, "unknown flag --%s", name);
    } else {
        error_set(err, ERR_INVALID, "unknown flag --%s: did you mean --%s?", name,
                  spelling.nearest);
    }
    return NULL;
}

static const struct flag *find_letter(const struct syntax *syntax, char letter, struct error *err)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = flag_at(syntax, i)) != NULL; i++) {
        if (flag->letter == letter) {
            return flag;
        }
    }
    error_set(err, ERR_INVALID, "unknown flag -%c", letter);
    return NULL;
}

struct parser {
    const struct syntax *syntax;
    struct arguments *arguments;
    char *const *next_word;
};

/* `attached` is the value that was part of the flag's own word, or NULL. */
static bool add_flag(struct parser *parser, const struct flag *flag, const char *attached,
                     struct error *err)
{
    const char *value = attached;
    if (flag->placeholder == NULL && value != NULL) {
        return error_set(err, ERR_INVALID, "--%s takes no value", flag->name);
    }
    if (flag->placeholder != NULL && value == NULL) {
        if (*parser->next_word == NULL || text_equal(*parser->next_word, "--")) {
            return error_set(err, ERR_INVALID, "--%s needs a value: %s", flag->name,
                             flag->placeholder);
        }
        value = *parser->next_word++;
    }
    struct arguments *arguments = parser->arguments;
    arguments->flags =
        memory_resize(arguments->flags, (arguments->flag_count + 1) * sizeof(struct given_flag));
    arguments->flags[arguments->flag_count++] = (struct given_flag){flag, value ? value : ""};
    return true;
}

static bool parse_name(struct parser *parser, const char *word, struct error *err)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(word, length));
    const struct flag *flag = find_name(parser->syntax, name, err);
    return flag != NULL && add_flag(parser, flag, word[length] ? word + length + 1 : NULL, err);
}

static bool parse_letters(struct parser *parser, const char *letters, struct error *err)
{
    for (; *letters != '\0'; letters++) {
        const struct flag *flag = find_letter(parser->syntax, *letters, err);
        if (flag == NULL) {
            return false;
        }
        const char *rest = letters + 1;
        if (*rest == '=' || (*rest != '\0' && flag->placeholder != NULL)) {
            return add_flag(parser, flag, rest + (*rest == '='), err);
        }
        if (!add_flag(parser, flag, NULL, err)) {
            return false;
        }
    }
    return true;
}

bool arguments_parse(struct arguments *arguments, const struct syntax *syntax, char *const *words,
                     struct error *err)
{
    size_t word_count = 0;
    while (words[word_count] != NULL) {
        word_count++;
    }
    AUTO_FREE char **earlier_operands = arguments->operands; /* `words` may be among them */
    arguments->operands = NEW_ARRAY(char *, word_count + 1);
    arguments->operand_count = 0;

    struct parser parser = {syntax, arguments, words};
    bool verbatim = false;
    while (*parser.next_word != NULL) {
        char *word = *parser.next_word++;
        if (verbatim || word[0] != '-' || word[1] == '\0') {
            arguments->operands[arguments->operand_count++] = word;
            verbatim = verbatim || arguments->operand_count == syntax->verbatim_from;
        } else if (text_equal(word, "--")) {
            verbatim = true;
        } else if (word[1] == '-' ? !parse_name(&parser, word + 2, err)
                                  : !parse_letters(&parser, word + 1, err)) {
            return false;
        }
    }
    return true;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->flags);
    free(arguments->operands);
    *arguments = (struct arguments){0};
}

const char *flag_next_value(const struct arguments *arguments, const char *name, size_t *cursor)
{
    while (*cursor < arguments->flag_count) {
        const struct given_flag *given = &arguments->flags[(*cursor)++];
        if (text_equal(given->flag->name, name)) {
            return given->value;
        }
    }
    return NULL;
}

const char *flag_value(const struct arguments *arguments, const char *name)
{
    const char *last = NULL;
    size_t cursor = 0;
    for (const char *value; (value = flag_next_value(arguments, name, &cursor)) != NULL;) {
        last = value;
    }
    return last;
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return flag_value(arguments, name) != NULL;
}

void flags_print_help(const struct syntax *syntax, FILE *out)
{
    const struct flag *flag = NULL;
    for (size_t i = 0; (flag = flag_at(syntax, i)) != NULL; i++) {
        AUTO_FREE char *letter = flag->letter ? text_format("-%c,", flag->letter) : text_copy("");
        AUTO_FREE char *form = text_format("%3s --%s %s", letter, flag->name,
                                           flag->placeholder ? flag->placeholder : "");
        fprintf(out, "  %-*s  %s\n", HELP_COLUMN, form, flag->help);
    }
}
