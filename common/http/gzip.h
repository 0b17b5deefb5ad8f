/* Inflates gzip as it streams. The caller pulls one small block at a time, so a bomb costs no more
 * memory than any other input. */
#pragma once

#include "common/core/buffer.h"

struct gzip_reader;

struct gzip_reader *gzip_reader_new(void);

/* Takes bytes from the front of `input`, and gives a block that lasts until the next call. Only an
 * empty block means that it needs more input: there may be output when no input is left. */
bool gzip_read(struct gzip_reader *reader, struct bytes *input, struct bytes *block,
               struct error *err);

/* For when the input has ended, and the last block was empty: whether the data was whole. */
bool gzip_finish(const struct gzip_reader *reader, struct error *err);

/* Takes NULL. */
void gzip_reader_free(struct gzip_reader *reader);
