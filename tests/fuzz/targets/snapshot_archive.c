/* A stored snapshot. Random bytes would never pass its authentication, so the input is a script,
 * whose chunks are sealed with the right key. A step is a letter:
 *
 *   C  a chunk: file, last, file_size in 5 bytes, extents (a count, then for each an offset in 5
 *      bytes and a size in 1), and counted data to compress
 *   R  counted bytes, sealed as they are
 *   X  a bit flips: its place in 2 bytes       K  the last bytes are cut: how many
 *
 * Either of the last two ends the script, and the object must then be refused. */
#include <endian.h>
#include <unistd.h>
#include <zstd.h>

#include "fuzz.h"
#include "schemas/messages.h"
#include "snapshots/archive.h"
#include "snapshots/cipher.h"

#define HEADER "WRNSNAP1a salt of thirty-two characters."
#define NAME "snapshots/one"

enum {
    OFFSET_WIDTH = 5,
    EXTENTS_MAX = 4,
    CHUNKS_MAX = 8,
};

static const char *const files[] = {"state", "disk"};

static void seal(struct cipher *cipher, struct bytes plain, struct buffer *object)
{
    uint32_t length = htole32((uint32_t)plain.size + CIPHER_TAG_SIZE);
    buffer_append(object, BYTES_OF(&length, sizeof(length)));
    cipher_seal(cipher, plain, object);
}

static void add_chunk(struct bytes *script, struct cipher *cipher, struct buffer *object)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor != NULL ? compressor : ZSTD_createCCtx();
    struct archive_extent extents[EXTENTS_MAX];
    struct archive_chunk chunk = {.file = take_byte(script), .extents.items = extents};
    chunk.last = take_byte(script) != 0;
    chunk.file_size = take_number(script, OFFSET_WIDTH);
    chunk.extents.count = take_byte(script) % (EXTENTS_MAX + 1);
    for (size_t i = 0; i < chunk.extents.count; i++) {
        extents[i].offset = take_number(script, OFFSET_WIDTH);
        extents[i].size = take_byte(script);
    }
    struct bytes data = take_counted(script);
    uint8_t compressed[ZSTD_COMPRESSBOUND(UINT8_MAX)];
    chunk.data = BYTES_OF(compressed, ZSTD_compressCCtx(compressor, compressed, sizeof(compressed),
                                                        data.data, data.size, 1));
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(archive_chunk, &chunk, &encoded);
    seal(cipher, buffer_bytes(&encoded), object);
}

/* Returns whether it was tampered with. */
static bool make_object(struct bytes script, struct bytes secret, struct buffer *object)
{
    struct cipher cipher;
    cipher_init(&cipher, secret, bytes_of_text(HEADER NAME));
    buffer_append_text(object, HEADER);
    while (script.size > 0 && cipher.position < CHUNKS_MAX) {
        uint8_t step = take_byte(&script);
        if (step == 'C') {
            add_chunk(&script, &cipher, object);
        } else if (step == 'R') {
            seal(&cipher, take_counted(&script), object);
        } else if (step == 'X') {
            size_t bit = take_number(&script, 2) % (object->size * CHAR_BIT);
            object->data[bit / CHAR_BIT] ^= 1U << (bit % CHAR_BIT);
            return true;
        } else if (step == 'K') {
            /* Less than a chunk, since what precedes a surplus one may be a whole object. */
            object->size -= 1 + take_byte(&script) % CIPHER_TAG_SIZE;
            return true;
        }
    }
    return false;
}

static bool read_object(const struct archive *archive, struct bytes object, struct error *err)
{
    struct archive_reader *reader = archive_reader_new(archive);
    AUTO_BUFFER held = {0};
    AUTO_CUTTER pieces = cutter_new(object, true);
    bool is_sound = true;
    for (struct bytes piece; is_sound && cutter_next(&pieces, &piece);) {
        buffer_append(&held, piece);
        is_sound = archive_reader_feed(reader, &held, err);
    }
    is_sound = is_sound && archive_reader_finish(reader, buffer_bytes(&held), err);
    archive_reader_free(reader);
    return is_sound;
}

void fuzz_one(struct bytes input)
{
    struct archive archive = {
        .secret = bytes_of_text("the snapshot's key"),
        .name = NAME,
        .folder = scratch_folder(),
        .files = {files, COUNT_OF(files)},
    };
    AUTO_BUFFER object = {0};
    bool is_tampered = make_object(input, archive.secret, &object);
    struct error err;
    bool is_accepted = read_object(&archive, buffer_bytes(&object), &err);
    assert(is_accepted ? !is_tampered : err.code == ERR_SNAPSHOT_DAMAGED);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = text_format("%s/%s", archive.folder, files[i]);
        bool was_made = unlink(path) == 0;
        assert(was_made || !is_accepted);
    }
}
