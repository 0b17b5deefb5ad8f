/* COPY and ADD. */
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "parser.h"
#include "templates/sources.h"
#include "words.h"

static bool read_flag(struct parser *parser, struct variable flag, struct build_step *step,
                      bool *has_stage, struct error *err)
{
    if (text_equal(flag.name, "chown")) {
        step->owner = parser_pattern(parser, flag.value, err);
        return step->owner != NULL;
    }
    if (text_equal(flag.name, "chmod")) {
        step->mode = flag.value;
        return mode_check(flag.value, err);
    }
    if (text_equal(flag.name, "from") && step->kind == STEP_COPY) {
        const char *reference = parser_value(parser, flag.value, err);
        *has_stage = true;
        return reference != NULL && parser_find_stage(parser, reference, &step->stage, err);
    }
    /* --link only changes how Docker caches. */
    return text_equal(flag.name, "link") || parser_refuse_flag(parser, flag, err);
}

/* In the JSON form, quotes and backslashes have done their work already. */
static const char *path_pattern(struct parser *parser, const char *word, bool is_json,
                                struct error *err)
{
    AUTO_BUFFER escaped = {0};
    for (; *word != '\0'; word++) {
        if (is_json && (*word == '"' || *word == '\'')) {
            buffer_append(&escaped, BYTES_OF(&parser->escape, 1));
        }
        buffer_append(&escaped, BYTES_OF(word, 1));
    }
    return parser_pattern(parser, buffer_text(&escaped), err);
}

static bool is_heredoc(const struct parser *parser, const char *word)
{
    for (size_t i = 0; i < parser->instruction->heredoc_count; i++) {
        if (text_equal(parser->instruction->heredocs[i].marker, word)) {
            return true;
        }
    }
    return false;
}

static bool add_heredocs(struct parser *parser, struct build_step step, const char *destination,
                         struct error *err)
{
    for (size_t i = 0; i < parser->instruction->heredoc_count; i++) {
        const struct heredoc *heredoc = &parser->instruction->heredocs[i];
        const char **words = parser_keep(parser, NEW_ARRAY(const char *, 2));
        words[0] = parser_keep(parser, pattern_of_text(heredoc->name));
        words[1] = destination;
        step.kind = STEP_COPY;
        step.words = (struct texts){words, 2};
        step.is_inline = true;
        step.content = parser_keep(parser, heredoc->is_quoted ? pattern_of_text(heredoc->content)
                                                              : text_copy(heredoc->content));
        if (!parser_add_step(parser, step, err)) {
            return false;
        }
    }
    return true;
}

bool read_copy(struct parser *parser, struct error *err)
{
    const char *keyword = parser->instruction->keyword;
    struct build_step step = {.kind = text_equal(keyword, "ADD") ? STEP_ADD : STEP_COPY};
    bool has_stage = false;
    for (struct variable flag; parser_next_flag(parser, &flag);) {
        if (!read_flag(parser, flag, &step, &has_stage, err)) {
            return false;
        }
    }
    struct texts words;
    bool is_json = parser_json_words(parser, &words);
    words = is_json ? words : parser_words(parser);
    if (words.count < 2 || is_heredoc(parser, words.items[words.count - 1])) {
        return error_set(err, ERR_INVALID, "%s takes one or more sources, then a destination",
                         keyword);
    }
    const char **paths = parser_keep(parser, NEW_ARRAY(const char *, words.count));
    size_t count = 0;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (strstr(word, "://") != NULL || text_after(word, "git@") != NULL) {
            return error_set(err, ERR_INVALID, "%s of a URL is not supported: fetch it in a RUN",
                             keyword);
        }
        if (!is_heredoc(parser, word) &&
            (paths[count++] = path_pattern(parser, word, is_json, err)) == NULL) {
            return false;
        }
    }
    if (!add_heredocs(parser, step, paths[count - 1], err)) {
        return false;
    }
    if (count == 1) {
        return true;
    }
    if (!has_stage && text_is_empty(parser->options->context)) {
        return error_set(err, ERR_INVALID, "%s needs a context, and the build has none", keyword);
    }
    step.words = (struct texts){paths, count};
    step.upload = has_stage ? NULL : parser->options->context;
    return parser_add_step(parser, step, err);
}
