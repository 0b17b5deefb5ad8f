/* What the fuzz targets share. A target states what must hold with assert. */
#pragma once

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/message.h"
#include "common/core/text.h"

/* Each target defines this. */
void fuzz_one(struct bytes input);

/* These take from the front of `input`. What it lacks is zeros, or is left out. */
uint8_t take_byte(struct bytes *input);
uint64_t take_number(struct bytes *input, size_t width);
struct bytes take_bytes(struct bytes *input, size_t size);
/* As many bytes as the first one says. */
struct bytes take_counted(struct bytes *input);
/* Up to the next `separator`, which is dropped. */
struct bytes take_until(struct bytes *input, char separator);
/* For free(). */
char *take_line(struct bytes *input);

bool same_bytes(struct bytes left, struct bytes right);

/* Gives out bytes as a network might. Each piece is an allocation that lasts until the next, so
 * ASan sees a parser that reads past a piece or keeps a pointer into it. */
struct cutter {
    struct bytes rest;
    uint64_t state; /* 0 for one piece */
    uint8_t *piece;
};

#define AUTO_CUTTER __attribute__((cleanup(cutter_free))) struct cutter

/* With `is_split`, the bytes themselves decide where the cuts fall. */
struct cutter cutter_new(struct bytes bytes, bool is_split);
bool cutter_next(struct cutter *cutter, struct bytes *piece);
void cutter_free(struct cutter *cutter);

/* Runs a parser over `input` whole and in pieces. It must write the same account both times. */
typedef void (*account_fn)(void *context, struct cutter *pieces, struct buffer *account);
void check_any_split(struct bytes input, account_fn parse, void *context);

/* Runs the loop until only timers are left. A loop that spins fails. */
void settle_loop(void);

/* Makes every running timer due, and settles. */
void fire_timers(void);

/* A message that one process has made must decode in the next, whose limits are the table's. */
void check_decodes(const struct message_type *type, const void *message);

/* The process's own folder, in memory. It is removed at the exit. */
const char *scratch_folder(void);
