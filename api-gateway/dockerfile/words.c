#include "words.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    NESTING_MAX = 16,
};

char *word_next(const char **cursor, char escape)
{
    const char *start = *cursor + strspn(*cursor, BLANKS);
    const char *end = start;
    for (char quote = '\0'; *end != '\0' && (quote != '\0' || strchr(BLANKS, *end) == NULL);
         end++) {
        if (*end == escape && quote != '\'' && end[1] != '\0') {
            end++;
        } else if (*end == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*end == '"' || *end == '\'')) {
            quote = *end;
        }
    }
    *cursor = end;
    return end == start ? NULL : text_of_bytes(BYTES_OF(start, (size_t)(end - start)));
}

static void add_literal(struct buffer *pattern, char character)
{
    if (character == '$' || character == '\\') {
        buffer_append_text(pattern, "\\");
    }
    buffer_append(pattern, BYTES_OF(&character, 1));
}

char *pattern_of_text(const char *text)
{
    AUTO_BUFFER pattern = {0};
    for (; *text != '\0'; text++) {
        add_literal(&pattern, *text);
    }
    return text_copy(buffer_text(&pattern));
}

/* `*at` is a $ that is not quoted. A name is put in braces, since a quote may be all that ends it.
 */
static void add_variable(struct buffer *pattern, const char **at)
{
    int length = (int)strspn(*at + 1, NAME_CHARACTERS);
    if (length > 0) {
        buffer_printf(pattern, "${%.*s}", length, *at + 1);
        *at += length;
    } else {
        buffer_append_text(pattern, (*at)[1] == '{' ? "$" : "\\$");
    }
}

char *pattern_of_word(const char *word, char escape, struct error *err)
{
    AUTO_BUFFER pattern = {0};
    char quote = '\0';
    for (const char *at = word; *at != '\0'; at++) {
        bool is_escaped = *at == escape && at[1] != '\0' && quote != '\'' &&
                          (quote == '\0' || at[1] == '"' || at[1] == '$' || at[1] == escape);
        if (is_escaped) {
            add_literal(&pattern, *++at);
        } else if (*at == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*at == '"' || *at == '\'')) {
            quote = *at;
        } else if (*at == '$' && quote != '\'') {
            add_variable(&pattern, &at);
        } else {
            add_literal(&pattern, *at);
        }
    }
    if (quote != '\0') {
        error_set(err, ERR_INVALID, "the quote %c is not closed in %.64s", quote, word);
        return NULL;
    }
    AUTO_FREE char *trial = pattern_expand(buffer_text(&pattern), (struct variable_list){0}, err);
    return trial == NULL ? NULL : text_copy(buffer_text(&pattern));
}

const char *variables_find(struct variable_list variables, const char *name)
{
    for (size_t i = variables.count; i > 0; i--) {
        if (text_equal(variables.items[i - 1].name, name)) {
            return variables.items[i - 1].value;
        }
    }
    return NULL;
}

struct expansion {
    const char *at;
    struct variable_list variables;
    unsigned depth;
};

static bool expand_text(struct expansion *expansion, struct buffer *out, struct error *err);

/* From ${ to its }. */
static bool expand_variable(struct expansion *expansion, struct buffer *out, struct error *err)
{
    const char *start = expansion->at;
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(start + 2, strspn(start + 2, NAME_CHARACTERS)));
    const char *value = variables_find(expansion->variables, name);
    expansion->at = start + 2 + strlen(name);
    bool has_default = text_after(expansion->at, ":-") != NULL;
    bool has_substitute = text_after(expansion->at, ":+") != NULL;
    AUTO_BUFFER other = {0};
    if ((has_default || has_substitute) && expansion->depth < NESTING_MAX) {
        expansion->at += 2;
        expansion->depth++;
        if (!expand_text(expansion, &other, err)) {
            return false;
        }
        expansion->depth--;
    }
    if (text_is_empty(name) || *expansion->at++ != '}') {
        return error_set(err, ERR_INVALID,
                         "only $NAME, ${NAME}, ${NAME:-TEXT} and ${NAME:+TEXT} are supported, not "
                         "%.64s",
                         start);
    }
    if (text_is_empty(value) ? has_default : has_substitute) {
        buffer_append(out, buffer_bytes(&other));
    } else if (value != NULL) {
        buffer_append_text(out, value);
    }
    return true;
}

static bool expand_text(struct expansion *expansion, struct buffer *out, struct error *err)
{
    while (*expansion->at != '\0' && (*expansion->at != '}' || expansion->depth == 0)) {
        if (text_after(expansion->at, "${") == NULL) {
            expansion->at += *expansion->at == '\\' && expansion->at[1] != '\0' ? 1 : 0;
            buffer_append(out, BYTES_OF(expansion->at++, 1));
        } else if (!expand_variable(expansion, out, err)) {
            return false;
        }
        if (out->size > ENV_VALUE_MAX) {
            return error_set(err, ERR_INVALID, "a word has over %d bytes", ENV_VALUE_MAX);
        }
    }
    return true;
}

char *pattern_expand(const char *pattern, struct variable_list variables, struct error *err)
{
    AUTO_BUFFER out = {0};
    struct expansion expansion = {pattern, variables, 0};
    return expand_text(&expansion, &out, err) ? text_copy(buffer_text(&out)) : NULL;
}
