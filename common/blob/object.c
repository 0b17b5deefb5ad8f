#include "object.h"

#include <sys/param.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "driver.h"

enum {
    /* A stream is a series of ranges, so that a slow reader holds no connection or thread. */
    RANGE_SIZE = 4 * MIB,
    PIECE_SIZE = 64 * KIB,
};

static const struct blob_driver *driver_of(const struct blob_grant *grant)
{
    return text_after(grant->url, FILE_SCHEME) != NULL ? &folder_driver : &s3_driver;
}

void blob_get(const struct blob_grant *grant, uint64_t offset, size_t length, blob_fn done,
              void *context)
{
    driver_of(grant)->get(grant->url, offset, length, done, context);
}

void blob_put(const struct blob_grant *grant, struct bytes bytes, done_fn done, void *context)
{
    driver_of(grant)->put(grant->url, bytes, done, context);
}

void blob_upload(const struct blob_grant *grant, const char *path, done_fn done, void *context)
{
    driver_of(grant)->upload(grant, path, done, context);
}

struct blob_reader {
    struct blob_grant *grant;
    uint64_t offset;
    uint64_t left; /* to be fetched, or BLOB_TO_END */
    struct buffer range;
    struct task step;
    bool is_fetching;
    bool is_closed;
    bool has_ended;
    const struct blob_reader_handler *handler;
    void *context;
};

static size_t next_range_size(const struct blob_reader *reader)
{
    return MIN(reader->left, RANGE_SIZE);
}

static void end(struct blob_reader *reader, const struct error *err)
{
    reader->has_ended = true;
    reader->handler->on_end(reader->context, err);
}

static void on_range(void *context, struct bytes bytes, const struct error *err)
{
    struct blob_reader *reader = context;
    reader->is_fetching = false;
    if (reader->is_closed) {
        blob_reader_close(reader);
        return;
    }
    bool is_last = bytes.size < next_range_size(reader);
    struct error shortfall;
    if (err == NULL && is_last && reader->left != BLOB_TO_END) {
        error_set(&shortfall, ERR_PROTOCOL, "an object in the blob store is cut short");
        err = &shortfall;
    }
    if (err != NULL) {
        end(reader, err);
        return;
    }
    if (is_last) {
        reader->left = 0;
    } else if (reader->left != BLOB_TO_END) {
        reader->left -= bytes.size;
    }
    reader->offset += bytes.size;
    buffer_append(&reader->range, bytes);
    blob_reader_resume(reader);
}

static void step(void *context)
{
    struct blob_reader *reader = context;
    if (reader->range.size > 0) {
        struct bytes piece = BYTES_OF(reader->range.data, MIN(reader->range.size, PIECE_SIZE));
        buffer_consume(&reader->range, piece.size);
        if (reader->handler->on_data(reader->context, piece)) {
            blob_reader_resume(reader);
        }
    } else if (reader->left == 0) {
        end(reader, NULL);
    } else {
        reader->is_fetching = true;
        blob_get(reader->grant, reader->offset, next_range_size(reader), on_range, reader);
    }
}

struct blob_reader *blob_reader_open(const struct blob_grant *grant, uint64_t offset,
                                     uint64_t length, const struct blob_reader_handler *handler,
                                     void *context)
{
    struct blob_reader *reader = NEW(struct blob_reader);
    reader->grant = MESSAGE_COPY(blob_grant, grant);
    reader->offset = offset;
    reader->left = length;
    reader->handler = handler;
    reader->context = context;
    blob_reader_resume(reader);
    return reader;
}

void blob_reader_resume(struct blob_reader *reader)
{
    if (!reader->is_fetching && !reader->has_ended) {
        task_defer(&reader->step, step, reader);
    }
}

void blob_reader_close(struct blob_reader *reader)
{
    if (reader == NULL) {
        return;
    }
    reader->is_closed = true;
    if (!reader->is_fetching) {
        task_cancel(&reader->step);
        buffer_free(&reader->range);
        free(reader->grant);
        free(reader);
    }
}

struct blob_writer *blob_writer_open(const struct blob_grant *grant)
{
    struct blob_writer *writer = NEW(struct blob_writer);
    writer->grant = MESSAGE_COPY(blob_grant, grant);
    return writer;
}

size_t blob_writer_piece_size(const struct blob_writer *writer)
{
    return writer->grant->part_urls.count > 0 ? writer->grant->part_size : BLOB_PART_SIZE;
}

void blob_writer_put(struct blob_writer *writer, struct bytes piece, bool is_last, done_fn done,
                     void *context)
{
    driver_of(writer->grant)->write(writer, piece, is_last, done, context);
}

void blob_writer_close(struct blob_writer *writer)
{
    if (writer == NULL) {
        return;
    }
    if (!writer->is_whole) {
        driver_of(writer->grant)->abandon(writer);
    }
    buffer_free(&writer->note);
    free(writer->grant);
    free(writer);
}
