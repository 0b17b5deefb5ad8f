#include "expand.h"

#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    DEPTH_MAX = 16,
    RESULT_SIZE_MAX = 64 * KIB,
};

struct expansion {
    const char *rest;
    const struct variable_list *scopes;
    size_t scope_count;
};

/* Moves past a name, and gives its value or NULL. */
static const char *take_variable(struct expansion *expansion)
{
    size_t length = strspn(expansion->rest, NAME_CHARACTERS);
    AUTO_FREE char *name = text_of_bytes(BYTES_OF(expansion->rest, length));
    expansion->rest += length;
    for (size_t i = 0; i < expansion->scope_count; i++) {
        const struct variable_list *scope = &expansion->scopes[i];
        for (size_t j = 0; j < scope->count; j++) {
            if (text_equal(scope->items[j].name, name)) {
                return scope->items[j].value;
            }
        }
    }
    return NULL;
}

static bool take_if(struct expansion *expansion, char wanted)
{
    bool is_next = *expansion->rest == wanted;
    expansion->rest += is_next;
    return is_next;
}

static bool expand_words(struct expansion *expansion, int depth, struct buffer *out,
                         struct error *err);

/* What follows `${`. */
static bool expand_braces(struct expansion *expansion, int depth, struct buffer *out,
                          struct error *err)
{
    const char *value = take_variable(expansion);
    if (take_if(expansion, '}')) {
        buffer_append_text(out, value != NULL ? value : "");
        return true;
    }
    bool is_set = take_if(expansion, ':') ? !text_is_empty(value) : value != NULL;
    bool is_default = take_if(expansion, '-');
    if ((!is_default && !take_if(expansion, '+')) || depth == DEPTH_MAX) {
        return error_set(err, ERR_INVALID,
                         "a variable must be $NAME, ${NAME}, ${NAME:-TEXT} or ${NAME:+TEXT}");
    }
    AUTO_BUFFER other = {0};
    if (!expand_words(expansion, depth + 1, &other, err)) {
        return false;
    }
    if (is_default != is_set) {
        buffer_append(out, buffer_bytes(&other));
    } else if (is_default) {
        buffer_append_text(out, value);
    }
    return take_if(expansion, '}') || error_set(err, ERR_INVALID, "a `${` has no `}`");
}

/* Stops at the end, or inside braces at the next `}`. */
static bool expand_words(struct expansion *expansion, int depth, struct buffer *out,
                         struct error *err)
{
    while (*expansion->rest != '\0' && (depth == 0 || *expansion->rest != '}')) {
        const char *here = expansion->rest++;
        if (here[0] == '\\' && (here[1] == '$' || here[1] == '\\')) {
            buffer_append(out, BYTES_OF(expansion->rest++, 1));
        } else if (here[0] == '$' && take_if(expansion, '{')) {
            if (!expand_braces(expansion, depth, out, err)) {
                return false;
            }
        } else if (here[0] == '$' && strspn(here + 1, NAME_CHARACTERS) > 0) {
            const char *value = take_variable(expansion);
            buffer_append_text(out, value != NULL ? value : "");
        } else {
            buffer_append(out, BYTES_OF(here, 1));
        }
        if (out->size > RESULT_SIZE_MAX) {
            return error_set(err, ERR_TOO_LARGE, "a word expands to over %d bytes",
                             RESULT_SIZE_MAX);
        }
    }
    return true;
}

char *expand_variables(const char *text, const struct variable_list *scopes, size_t scope_count,
                       struct error *err)
{
    struct expansion expansion = {text, scopes, scope_count};
    AUTO_BUFFER out = {0};
    return expand_words(&expansion, 0, &out, err) ? text_copy(buffer_text(&out)) : NULL;
}
