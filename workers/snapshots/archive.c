/* An object is a header and then chunks, each a length and a sealed archive_chunk. The header and
 * the object's name go into its key, and only the last chunk says that it is the last. So no byte
 * can be changed, moved, cut off or added unnoticed. */
#include "archive.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd.h>

#include "cipher.h"
#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "schemas/messages.h"
#include "store/sparse.h"

/* Its last character is the format's version. */
#define MAGIC "WRNSNAP1"

enum {
    MAGIC_SIZE = sizeof(MAGIC) - 1,
    SALT_SIZE = 32,
    HEADER_SIZE = MAGIC_SIZE + SALT_SIZE,
    LENGTH_SIZE = sizeof(uint32_t),
    SEALED_SIZE_MAX = 2 * ARCHIVE_CHUNK_SIZE,
    /* Data that does not compress grows by less than one part in this many. */
    GROWTH_DIVISOR = 64,
    COMPRESSION_LEVEL = 1,
};

uint64_t archive_size_max(uint64_t data_size)
{
    return data_size + data_size / GROWTH_DIVISOR + ARCHIVE_CHUNK_SIZE;
}

static void derive_key(const struct archive *archive, const uint8_t *header, struct cipher *cipher)
{
    AUTO_BUFFER context = {0};
    buffer_append(&context, BYTES_OF(header, HEADER_SIZE));
    buffer_append_text(&context, archive->name);
    cipher_init(cipher, archive->secret, buffer_bytes(&context));
}

/* ---- Writing ---- */

struct writer {
    int out;
    struct cipher cipher;
    ZSTD_CCtx *compressor;
    struct archive_chunk chunk;
    struct archive_extent extents[ARCHIVE_EXTENTS_MAX];
    struct buffer data;
    struct buffer compressed;
    struct buffer encoded;
    struct buffer sealed;
};

static bool compress(struct writer *writer, struct error *err)
{
    size_t room = ZSTD_compressBound(writer->data.size);
    uint8_t *compressed = buffer_reserve(&writer->compressed, room);
    size_t size = ZSTD_compressCCtx(writer->compressor, compressed, room, writer->data.data,
                                    writer->data.size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size)) {
        return error_set(err, ERR_INTERNAL, "cannot compress: %s", ZSTD_getErrorName(size));
    }
    writer->chunk.data = BYTES_OF(compressed, size);
    return true;
}

static bool write_chunk(struct writer *writer, struct error *err)
{
    if (!compress(writer, err)) {
        return false;
    }
    MESSAGE_ENCODE(archive_chunk, &writer->chunk, &writer->encoded);
    uint32_t length = htole32((uint32_t)(writer->encoded.size + CIPHER_TAG_SIZE));
    buffer_append(&writer->sealed, BYTES_OF(&length, LENGTH_SIZE));
    cipher_seal(&writer->cipher, buffer_bytes(&writer->encoded), &writer->sealed);
    bool written = file_write_all(writer->out, buffer_bytes(&writer->sealed), err);
    writer->chunk.extents.count = 0;
    buffer_consume(&writer->data, writer->data.size);
    buffer_consume(&writer->encoded, writer->encoded.size);
    buffer_consume(&writer->sealed, writer->sealed.size);
    return written;
}

static bool add_run(void *context, off_t offset, struct bytes run, struct error *err)
{
    struct writer *writer = context;
    bool is_full = writer->data.size + run.size > ARCHIVE_CHUNK_SIZE ||
                   writer->chunk.extents.count == ARCHIVE_EXTENTS_MAX;
    if (is_full && !write_chunk(writer, err)) {
        return false;
    }
    writer->extents[writer->chunk.extents.count++] =
        (struct archive_extent){.offset = (uint64_t)offset, .size = run.size};
    buffer_append(&writer->data, run);
    return true;
}

static bool write_file(struct writer *writer, const struct archive *archive, size_t index,
                       struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s", archive->folder, archive->files.items[index]);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    writer->chunk = (struct archive_chunk){
        .file = index,
        .file_size = (uint64_t)status.st_size,
        .extents.items = writer->extents,
    };
    if (!sparse_visit(file, add_run, writer, err)) {
        return false;
    }
    writer->chunk.last = index + 1 == archive->files.count;
    return write_chunk(writer, err);
}

bool archive_write(const struct archive *archive, int out, struct error *err)
{
    uint8_t header[HEADER_SIZE] = MAGIC;
    random_fill(header + MAGIC_SIZE, SALT_SIZE);
    struct writer writer = {.out = out, .compressor = ZSTD_createCCtx()};
    derive_key(archive, header, &writer.cipher);
    bool written = file_write_all(out, BYTES_OF(header, sizeof(header)), err);
    for (size_t i = 0; written && i < archive->files.count; i++) {
        written = write_file(&writer, archive, i, err);
    }
    ZSTD_freeCCtx(writer.compressor);
    buffer_free(&writer.data);
    buffer_free(&writer.compressed);
    buffer_free(&writer.encoded);
    buffer_free(&writer.sealed);
    return written;
}

/* ---- Reading ---- */

struct archive_reader {
    struct archive archive;
    struct cipher cipher;
    bool has_header;
    bool has_ended;
    size_t files_made;
    int file; /* the last of those */
    struct buffer plain;
    uint8_t data[ARCHIVE_CHUNK_SIZE];
};

struct archive_reader *archive_reader_new(const struct archive *archive)
{
    struct archive_reader *reader = NEW(struct archive_reader);
    reader->archive = *archive;
    reader->file = -1;
    return reader;
}

void archive_reader_free(struct archive_reader *reader)
{
    if (reader != NULL) {
        descriptor_release(&reader->file);
        buffer_free(&reader->plain);
        free(reader);
    }
}

static bool damaged(const struct archive_reader *reader, const char *how, struct error *err)
{
    return error_set(err, ERR_SNAPSHOT_DAMAGED, "the stored object %s %s", reader->archive.name,
                     how);
}

static bool choose_file(struct archive_reader *reader, const struct archive_chunk *chunk,
                        struct error *err)
{
    const struct archive *archive = &reader->archive;
    if (reader->files_made > 0 && chunk->file == reader->files_made - 1) {
        return true;
    }
    if (chunk->file != reader->files_made || chunk->file >= archive->files.count ||
        chunk->file_size > DISK_MIB_MAX * MIB) {
        return damaged(reader, "holds a file that does not belong in it", err);
    }
    AUTO_FREE char *path = text_format("%s/%s", archive->folder, archive->files.items[chunk->file]);
    descriptor_release(&reader->file);
    reader->file = sparse_create(path, (off_t)chunk->file_size, err);
    reader->files_made++;
    return reader->file >= 0;
}

static bool write_extents(struct archive_reader *reader, const struct archive_chunk *chunk,
                          struct error *err)
{
    size_t size =
        ZSTD_decompress(reader->data, sizeof(reader->data), chunk->data.data, chunk->data.size);
    if (ZSTD_isError(size)) {
        return damaged(reader, "does not decompress", err);
    }
    struct bytes data = BYTES_OF(reader->data, size);
    uint64_t file_size = MIN(chunk->file_size, DISK_MIB_MAX * MIB);
    for (size_t i = 0; i < chunk->extents.count; i++) {
        const struct archive_extent *extent = &chunk->extents.items[i];
        if (extent->size > data.size || extent->offset > file_size ||
            extent->size > file_size - extent->offset) {
            return damaged(reader, "has data outside its files", err);
        }
        if (!sparse_write(reader->file, (off_t)extent->offset, BYTES_OF(data.data, extent->size),
                          err)) {
            return false;
        }
        data = bytes_after(data, extent->size);
    }
    return true;
}

static bool read_chunk(struct archive_reader *reader, struct bytes sealed, struct error *err)
{
    buffer_consume(&reader->plain, reader->plain.size);
    if (reader->has_ended || !cipher_open(&reader->cipher, sealed, &reader->plain)) {
        return damaged(reader, "has been altered, or the key is not its own", err);
    }
    AUTO_FREE struct archive_chunk *chunk =
        MESSAGE_DECODE(archive_chunk, buffer_bytes(&reader->plain), err);
    if (chunk == NULL) {
        return damaged(reader, "has a chunk that cannot be decoded", err);
    }
    reader->has_ended = chunk->last;
    return choose_file(reader, chunk, err) && write_extents(reader, chunk, err);
}

bool archive_reader_feed(struct archive_reader *reader, struct buffer *input, struct error *err)
{
    if (!reader->has_header && input->size >= HEADER_SIZE) {
        if (memcmp(input->data, MAGIC, MAGIC_SIZE) != 0) {
            return damaged(reader, "does not begin with " MAGIC, err);
        }
        derive_key(&reader->archive, input->data, &reader->cipher);
        buffer_consume(input, HEADER_SIZE);
        reader->has_header = true;
    }
    while (reader->has_header && input->size >= LENGTH_SIZE) {
        uint32_t length = 0;
        memcpy(&length, input->data, LENGTH_SIZE);
        length = le32toh(length);
        if (length > SEALED_SIZE_MAX) {
            return damaged(reader, "has a chunk of an impossible length", err);
        }
        if (input->size - LENGTH_SIZE < length) {
            break;
        }
        if (!read_chunk(reader, BYTES_OF(input->data + LENGTH_SIZE, length), err)) {
            return false;
        }
        buffer_consume(input, LENGTH_SIZE + length);
    }
    return true;
}

bool archive_reader_finish(const struct archive_reader *reader, struct bytes rest,
                           struct error *err)
{
    if (!reader->has_ended || reader->files_made != reader->archive.files.count) {
        return damaged(reader, "is cut short", err);
    }
    return rest.size == 0 || damaged(reader, "has bytes after its end", err);
}
