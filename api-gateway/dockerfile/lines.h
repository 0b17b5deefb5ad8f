/* Cuts a Dockerfile into instructions, however an editor has saved it. Pure. */
#pragma once

#include "common/core/buffer.h"

enum {
    DOCKERFILE_SIZE_MAX = 1 * MIB,
    HEREDOCS_MAX = 16, /* in one instruction */
};

struct heredoc {
    char *marker; /* as it stands in the instruction, such as <<-"EOF" */
    char *name;
    bool is_quoted;
    char *content; /* its lines, each ending in LF; after `<<-`, without their leading tabs */
};

/* Starts zeroed. */
struct instruction {
    size_t line;   /* the first, counted from 1 */
    char *keyword; /* in upper case */
    char *rest;    /* continuations joined, and without white space at its ends */
    struct heredoc heredocs[HEREDOCS_MAX];
    size_t heredoc_count;
};

/* Starts zeroed. */
struct dockerfile_lines {
    char *text;
    char *next; /* NULL at the end */
    size_t number;
    char escape;
};

/* Takes UTF-8 or UTF-16 with any kind of line end, and reads the directives at the top. */
bool lines_open(struct dockerfile_lines *lines, struct bytes file, struct error *err);

/* At the end it leaves the keyword NULL. A failure's message does not name the line. */
bool lines_next(struct dockerfile_lines *lines, struct instruction *instruction, struct error *err);

void lines_close(struct dockerfile_lines *lines);
void instruction_free(struct instruction *instruction);
