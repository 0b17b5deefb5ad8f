/* RUN and SHELL. */
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "parser.h"
#include "words.h"

static bool is_cache_mount(const char *options)
{
    AUTO_FREE char *fenced = text_format(",%s,", options);
    return strstr(fenced, ",type=cache,") != NULL && strstr(fenced, ",from=") == NULL;
}

/* A command works as well without its cache. Any other mount, or a network or a privilege of its
 * own, would change what it does. */
static bool read_flags(struct parser *parser, struct error *err)
{
    for (struct variable flag; parser_next_flag(parser, &flag);) {
        if (text_equal(flag.name, "mount") && is_cache_mount(flag.value)) {
            parser_note(parser,
                        "line %zu: --mount=type=cache has no effect: what is written there stays "
                        "in the template",
                        parser->instruction->line);
        } else if (!text_equal(flag.name, "network") || !text_equal(flag.value, "default")) {
            return parser_refuse_flag(parser, flag, err);
        }
    }
    return true;
}

/* A here-document that stands alone is the script. Any others are for the shell to read. */
static void write_command(const struct parser *parser, struct buffer *command)
{
    const struct instruction *instruction = parser->instruction;
    const struct heredoc *first = &instruction->heredocs[0];
    const char *cursor = parser->rest;
    AUTO_FREE char *word = word_next(&cursor, parser->escape);
    bool is_script =
        instruction->heredoc_count == 1 && *cursor == '\0' && text_equal(word, first->marker);
    const char *interpreter = is_script ? text_after(first->content, "#!") : NULL;
    if (interpreter != NULL) {
        buffer_printf(command, "%.*s /proc/self/fd/3 3<<'%s'\n%s%s\n",
                      (int)strcspn(interpreter, "\n"), interpreter, first->name, first->content,
                      first->name);
    } else if (is_script) {
        buffer_append_text(command, first->content);
    } else {
        buffer_append_text(command, parser->rest);
        for (size_t i = 0; i < instruction->heredoc_count; i++) {
            const struct heredoc *heredoc = &instruction->heredocs[i];
            buffer_printf(command, "\n%s%s", heredoc->content, heredoc->name);
        }
    }
}

bool read_run(struct parser *parser, struct error *err)
{
    if (!read_flags(parser, err)) {
        return false;
    }
    struct build_step step = {.kind = STEP_RUN};
    step.exec = parser_json_words(parser, &step.words);
    if (step.exec ? step.words.count == 0 : text_is_empty(parser->rest)) {
        return error_set(err, ERR_INVALID, "RUN has no command");
    }
    if (!step.exec) {
        AUTO_BUFFER command = {0};
        write_command(parser, &command);
        const char **word = parser_keep(parser, NEW(const char *));
        *word = parser_keep(parser, text_copy(buffer_text(&command)));
        step.words = (struct texts){word, 1};
    }
    return parser_add_step(parser, step, err);
}

bool read_shell(struct parser *parser, struct error *err)
{
    struct build_step step = {.kind = STEP_SHELL};
    if (!parser_json_words(parser, &step.words) || step.words.count == 0) {
        return error_set(err, ERR_INVALID, "SHELL takes a JSON array, such as [\"bash\", \"-c\"]");
    }
    return parser_add_step(parser, step, err);
}
