/* ENV, ARG, USER and WORKDIR. */
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "parser.h"
#include "words.h"

enum {
    GLOBALS_MAX = 256,
};

/* Splits NAME=VALUE. Without the sign, the value is NULL. */
static bool split_pair(struct parser *parser, const char *word, struct variable *pair,
                       struct error *err)
{
    char *value = parser_keep(parser, text_copy(word));
    pair->name = parser_pattern(parser, strsep(&value, "="), err);
    pair->value = value;
    if (pair->name == NULL) {
        return false;
    }
    return (*pair->name != '\0' && strlen(pair->name) <= ENV_NAME_MAX) ||
           error_set(err, ERR_INVALID, "a variable's name has 1 to %d bytes: %.64s", ENV_NAME_MAX,
                     word);
}

bool read_env(struct parser *parser, struct error *err)
{
    const char *whole = parser->rest;
    struct texts words = parser_words(parser);
    if (strchr(words.items[0], '=') == NULL && words.count > 1) { /* the old form: NAME VALUE */
        const char *value = whole + strlen(words.items[0]);
        value += strspn(value, BLANKS);
        if (*value == '=') {
            return error_set(err, ERR_INVALID, "ENV takes NAME=VALUE, with no space before the =");
        }
        const char **pair = parser_keep(parser, NEW(const char *));
        *pair = parser_keep(parser, text_format("%s=%s", words.items[0], value));
        words = (struct texts){pair, 1};
    }
    const char **items = parser_keep(parser, NEW_ARRAY(const char *, 2 * words.count));
    for (size_t i = 0; i < words.count; i++) {
        struct variable pair;
        if (!split_pair(parser, words.items[i], &pair, err)) {
            return false;
        }
        if (pair.value == NULL) {
            return error_set(err, ERR_INVALID, "ENV takes NAME=VALUE, not %.64s", words.items[i]);
        }
        items[2 * i] = pair.name;
        items[2 * i + 1] = parser_pattern(parser, pair.value, err);
        if (items[2 * i + 1] == NULL) {
            return false;
        }
    }
    return parser_add_step(parser, (struct build_step){STEP_ENV, .words = {items, 2 * words.count}},
                           err);
}

static bool add_global(struct parser *parser, struct variable pair, struct error *err)
{
    const char *given = variables_find(parser->options->arguments, pair.name);
    if (given == NULL && pair.value == NULL) {
        return true;
    }
    pair.value = given != NULL ? given : parser_value(parser, pair.value, err);
    buffer_append(&parser->globals, BYTES_OF(&pair, sizeof(pair)));
    return pair.value != NULL &&
           (parser_globals(parser).count <= GLOBALS_MAX ||
            error_set(err, ERR_INVALID, "over %d ARGs come before the first FROM", GLOBALS_MAX));
}

/* The build's value comes first, then the default, then the value from before the first FROM. */
static bool add_local(struct parser *parser, struct variable pair, struct error *err)
{
    const char *given = variables_find(parser->options->arguments, pair.name);
    if (given == NULL && pair.value == NULL) {
        given = variables_find(parser_globals(parser), pair.name);
    }
    if (given == NULL && pair.value == NULL) {
        return true;
    }
    const char **words = parser_keep(parser, NEW_ARRAY(const char *, 2));
    words[0] = pair.name;
    words[1] = given != NULL ? parser_keep(parser, pattern_of_text(given))
                             : parser_pattern(parser, pair.value, err);
    return words[1] != NULL &&
           parser_add_step(parser, (struct build_step){STEP_ARG, .words = {words, 2}}, err);
}

bool read_arg(struct parser *parser, struct error *err)
{
    struct texts words = parser_words(parser);
    for (size_t i = 0; i < words.count; i++) {
        struct variable pair;
        if (!split_pair(parser, words.items[i], &pair, err) ||
            !(parser->from_count == 0 ? add_global : add_local)(parser, pair, err)) {
            return false;
        }
        map_put(&parser->declared, pair.name, parser);
    }
    return true;
}

bool read_user_or_workdir(struct parser *parser, struct error *err)
{
    bool is_user = text_equal(parser->instruction->keyword, "USER");
    const char **word = parser_keep(parser, NEW(const char *));
    *word = parser_pattern(parser, parser->rest, err);
    if (*word == NULL) {
        return false;
    }
    if (is_user && parser_words(parser).count != 1) {
        return error_set(err, ERR_INVALID, "USER takes one word: NAME, or NAME:GROUP");
    }
    struct build_step step = {is_user ? STEP_USER : STEP_WORKDIR, .words = {word, 1}};
    return parser_add_step(parser, step, err);
}
