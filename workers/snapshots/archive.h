/* Sparse files as one stored object: compressed, encrypted and authenticated in chunks.
 * docs/formats.md has the layout. These block, and hold about a chunk in memory. */
#pragma once

#include "common/core/message.h"

/* All of it is borrowed. */
struct archive {
    struct bytes secret;
    const char *name; /* an object opens only under the name that it was made with */
    const char *folder;
    struct texts files;
};

/* The most that an archive takes, if its files have that many bytes outside their holes. */
uint64_t archive_size_max(uint64_t data_size);

bool archive_write(const struct archive *archive, int out, struct error *err);

struct archive_reader;

/* Makes the archive's files, which must not exist. After a failure they are of no use. */
struct archive_reader *archive_reader_new(const struct archive *archive);

/* Consumes the whole chunks at the front of `input`. Bad bytes are ERR_SNAPSHOT_DAMAGED. */
bool archive_reader_feed(struct archive_reader *reader, struct buffer *input, struct error *err);

/* The object has ended, and `rest` was not consumed. */
bool archive_reader_finish(const struct archive_reader *reader, struct bytes rest,
                           struct error *err);

/* Takes NULL. */
void archive_reader_free(struct archive_reader *reader);
