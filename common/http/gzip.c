#include "gzip.h"

#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/core/memory.h"

enum {
    BLOCK_SIZE = 64 * KIB,
    GZIP_ONLY = 16, /* added to the window's bits */
};

struct gzip_reader {
    z_stream zlib;
    bool member_ended; /* gzip data is any number of members, end to end */
    uint8_t block[BLOCK_SIZE];
};

struct gzip_reader *gzip_reader_new(void)
{
    struct gzip_reader *reader = NEW(struct gzip_reader);
    if (inflateInit2(&reader->zlib, MAX_WBITS + GZIP_ONLY) != Z_OK) {
        abort(); /* out of memory: see memory.h */
    }
    return reader;
}

bool gzip_read(struct gzip_reader *reader, struct bytes *input, struct bytes *block,
               struct error *err)
{
    z_stream *zlib = &reader->zlib;
    zlib->next_out = reader->block;
    zlib->avail_out = sizeof(reader->block);
    do {
        if (reader->member_ended && input->size > 0) {
            inflateReset(zlib);
        }
        uInt offered = (uInt)MIN(input->size, UINT_MAX);
        zlib->next_in = input->data;
        zlib->avail_in = offered;
        int status = inflate(zlib, Z_NO_FLUSH);
        *input = bytes_after(*input, offered - zlib->avail_in);
        reader->member_ended = status == Z_STREAM_END;
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
            return error_set(err, ERR_INVALID, "the body is not valid gzip: %s",
                             zlib->msg != NULL ? zlib->msg : zError(status));
        }
    } while (input->size > 0 && zlib->avail_out > 0);
    *block = BYTES_OF(reader->block, sizeof(reader->block) - zlib->avail_out);
    return true;
}

bool gzip_finish(const struct gzip_reader *reader, struct error *err)
{
    return reader->member_ended || error_set(err, ERR_INVALID, "the gzip data is cut short");
}

void gzip_reader_free(struct gzip_reader *reader)
{
    if (reader != NULL) {
        inflateEnd(&reader->zlib);
        free(reader);
    }
}
