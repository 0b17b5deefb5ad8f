/* Reads and writes one object by its grant, in bounded memory. S3's passing failures are retried a
 * few times, and then are ERR_UNAVAILABLE. A missing object is ERR_NOT_FOUND. Grants and paths are
 * copied. */
#pragma once

#include "common/core/loop.h"
#include "schemas/messages.h"

enum {
    BLOB_GRANT_HOURS = 12,
    /* What an upload holds in memory, for objects of up to BLOB_PARTS_MAX times this. */
    BLOB_PART_SIZE = 8 * MIB,
};

/* `bytes` is borrowed. */
typedef void (*blob_fn)(void *context, struct bytes bytes, const struct error *err);

/* Reads up to `length` bytes, which is not 0, into memory. Fewer mean that the object ends. */
void blob_get(const struct blob_grant *grant, uint64_t offset, size_t length, blob_fn done,
              void *context);

/* Borrows `bytes` until it is done. The grant has no parts. */
void blob_put(const struct blob_grant *grant, struct bytes bytes, done_fn done, void *context);

/* Writes the object from a file, which must not change meanwhile. */
void blob_upload(const struct blob_grant *grant, const char *path, done_fn done, void *context);

/* ---- Streamed reads ---- */

#define BLOB_TO_END UINT64_MAX

struct blob_reader;

/* No callback runs from inside these functions, or after blob_reader_close. */
struct blob_reader_handler {
    /* Returns false to hear no more until blob_reader_resume, and if it has closed the reader. */
    bool (*on_data)(void *context, struct bytes bytes);
    /* An object that ends before `length` is a failure. */
    void (*on_end)(void *context, const struct error *err);
};

struct blob_reader *blob_reader_open(const struct blob_grant *grant, uint64_t offset,
                                     uint64_t length, const struct blob_reader_handler *handler,
                                     void *context);
void blob_reader_resume(struct blob_reader *reader);

/* Exactly once, at any time. Takes NULL. */
void blob_reader_close(struct blob_reader *reader);

/* ---- Streamed writes ---- */

struct blob_writer;

struct blob_writer *blob_writer_open(const struct blob_grant *grant);

/* The size of every piece but the last. */
size_t blob_writer_piece_size(const struct blob_writer *writer);

/* One at a time, and none after a failure. It borrows `piece` until it is done. The object appears
 * with the last, which may be empty only if it is the first. */
void blob_writer_put(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
                     void *context);

/* Not during a put. What was written of an unfinished object is removed. Takes NULL. */
void blob_writer_close(struct blob_writer *writer);
