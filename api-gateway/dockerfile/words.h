/* The words of a Dockerfile's instruction. Pure. A returned `char *` is for free().
 *
 * Only the worker knows an image's variables, so a word goes to it as a pattern: text without
 * quotes, in which variables stand for their values, and \$ and \\ for $ and \. */
#pragma once

#include "schemas/messages.h"

#define BLANKS " \t\v\f\r"

/* Up to white space that is neither quoted nor escaped, as it was written. NULL at the end. */
char *word_next(const char **cursor, char escape);

/* Refuses an open quote, and the forms of ${...} that build_step does not list. */
char *pattern_of_word(const char *word, char escape, struct error *err);

/* The pattern that stands for just this text. */
char *pattern_of_text(const char *text);

/* For what precedes any image. The last variable of a name counts. */
char *pattern_expand(const char *pattern, struct variable_list variables, struct error *err);

/* NULL if there is none. */
const char *variables_find(struct variable_list variables, const char *name);
