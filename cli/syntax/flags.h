/* A command line, read against tables of flags: `--name value`, `--name=value`, `-n value`,
 * `-nvalue` and `-abc`, before or between the operands, until `--`. */
#pragma once

#include <stdio.h>

#include "common/core/error.h"

/* A table of these ends with a zeroed one. */
struct flag {
    const char *name;
    char letter;             /* or 0 */
    const char *placeholder; /* NULL for a switch */
    const char *help;
};

enum {
    FLAG_TABLES_MAX = 8,
};

struct syntax {
    const struct flag *tables[FLAG_TABLES_MAX]; /* the unused ones are NULL */
    /* The operand, counted from 1, that begins another program's command line, in which nothing
     * is a flag of ours. 0: none does. */
    size_t verbatim_from;
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

/* Starts zeroed. It borrows the words. */
struct arguments {
    struct given_flag *flags;
    size_t flag_count;
    char **operands; /* followed by NULL */
    size_t operand_count;
};

#define AUTO_ARGUMENTS __attribute__((cleanup(arguments_free))) struct arguments

/* `words` end in NULL. A second call adds to the flags, and replaces the operands. */
bool arguments_parse(struct arguments *arguments, const struct syntax *syntax, char *const *words,
                     struct error *err);
void arguments_free(struct arguments *arguments);

bool flag_given(const struct arguments *arguments, const char *name);

/* The last value given, or NULL. */
const char *flag_value(const struct arguments *arguments, const char *name);

/* Each value in turn, then NULL. `*cursor` starts at 0. */
const char *flag_next_value(const struct arguments *arguments, const char *name, size_t *cursor);

/* NULL past the last. */
const struct flag *flag_at(const struct syntax *syntax, size_t index);

void flags_print_help(const struct syntax *syntax, FILE *out);
