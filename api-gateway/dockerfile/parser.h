/* What the parts of the Dockerfile parser share. All text lasts as long as the parser. */
#pragma once

#include "common/core/map.h"
#include "dockerfile.h"
#include "lines.h"

struct stage_draft {
    struct build_source source;
    const char *name;    /* or NULL */
    const char *number;  /* of its FROM; NULL for an image that COPY --from names */
    struct buffer steps; /* of struct build_step */
};

struct parser {
    const struct dockerfile_options *options;
    char escape;
    const struct instruction *instruction;
    const char *rest; /* what is still unread of it */

    struct stage_draft stages[BUILD_STAGES_MAX]; /* those that are complete */
    size_t stage_count;
    struct stage_draft current;
    size_t from_count;

    struct buffer globals; /* of struct variable: the ARGs before the first FROM */
    struct map declared;   /* the names of all ARGs */
    const char *notes[BUILD_NOTES_MAX];
    size_t note_count;
    size_t expanded_size;
    struct buffer memory; /* of pointers to free */
};

/* Takes memory that is for free(), and returns it. */
void *parser_keep(struct parser *parser, void *memory);

PRINTF_LIKE(2) void parser_note(struct parser *parser, const char *format, ...);

/* The next --NAME=VALUE of the instruction, or false. */
bool parser_next_flag(struct parser *parser, struct variable *flag);
bool parser_refuse_flag(const struct parser *parser, struct variable flag, struct error *err);

/* The rest of the instruction as a JSON array of strings; false if it is not one. */
bool parser_json_words(struct parser *parser, struct texts *words);

/* The rest of the instruction, split at white space. */
struct texts parser_words(struct parser *parser);

/* These two are NULL on failure. The second expands the word with the global ARGs. */
const char *parser_pattern(struct parser *parser, const char *word, struct error *err);
const char *parser_value(struct parser *parser, const char *word, struct error *err);

struct variable_list parser_globals(const struct parser *parser);

/* Labels the step, and adds it to the current stage. */
bool parser_add_step(struct parser *parser, struct build_step step, struct error *err);

/* The stage that COPY --from means. An image becomes a stage of its own. */
bool parser_find_stage(struct parser *parser, const char *reference, uint64_t *index,
                       struct error *err);

/* Each reads one instruction. */
bool read_run(struct parser *parser, struct error *err);
bool read_shell(struct parser *parser, struct error *err);
bool read_copy(struct parser *parser, struct error *err);
bool read_env(struct parser *parser, struct error *err);
bool read_arg(struct parser *parser, struct error *err);
bool read_user_or_workdir(struct parser *parser, struct error *err);
