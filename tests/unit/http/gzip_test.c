#define ZLIB_CONST
#include <zlib.h>

#include "common/http/gzip.h"
#include "splits.h"

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
};

static void append_member(struct bytes plain, struct buffer *out)
{
    z_stream zlib = {.next_in = plain.data, .avail_in = (uInt)plain.size};
    assert_int_equal(deflateInit2(&zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                                  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY),
                     Z_OK);
    zlib.avail_out = (uInt)deflateBound(&zlib, plain.size);
    zlib.next_out = buffer_reserve(out, zlib.avail_out);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    out->size += zlib.total_out;
    deflateEnd(&zlib);
}

static void transcribe(struct pieces *pieces, struct buffer *out)
{
    struct gzip_reader *reader = gzip_reader_new();
    struct bytes input = NO_BYTES;
    struct bytes block = NO_BYTES;
    struct error err;
    bool is_valid = true;
    while (is_valid && (block.size > 0 || next_piece(pieces, &input))) {
        is_valid = gzip_read(reader, &input, &block, &err);
        buffer_append(out, is_valid ? block : NO_BYTES);
    }
    if (!is_valid) {
        buffer_free(out); /* how much came before the fault depends on the split */
        buffer_append_text(out, "[invalid]");
    } else if (!gzip_finish(reader, &err)) {
        buffer_append_text(out, "[cut]");
    }
    gzip_reader_free(reader);
}

static void inflates_members_end_to_end(void **state)
{
    AUTO_BUFFER packed = {0};
    append_member(LITERAL("one one one, "), &packed);
    append_member(LITERAL(""), &packed);
    append_member(LITERAL("two"), &packed);
    assert_every_split(transcribe, buffer_bytes(&packed), "one one one, two");
}

static void notices_data_that_is_cut_short(void **state)
{
    AUTO_BUFFER packed = {0};
    append_member(LITERAL("text"), &packed);
    assert_every_split(transcribe, BYTES_OF(packed.data, packed.size - 1), "text[cut]");
    assert_every_split(transcribe, NO_BYTES, "[cut]");
}

static void refuses_what_is_not_gzip(void **state)
{
    assert_every_split(transcribe, LITERAL("plain text"), "[invalid]");

    AUTO_BUFFER packed = {0};
    append_member(LITERAL("text"), &packed);
    buffer_append_text(&packed, "junk");
    assert_every_split(transcribe, buffer_bytes(&packed), "[invalid]");

    packed.size -= strlen("junk");
    packed.data[packed.size - 1] ^= 1;
    assert_every_split(transcribe, buffer_bytes(&packed), "[invalid]");
}

static void gives_a_bomb_out_in_small_blocks(void **state)
{
    const size_t size = 16 * MIB;
    AUTO_FREE uint8_t *zeroes = NEW_ARRAY(uint8_t, size);
    AUTO_BUFFER packed = {0};
    append_member(BYTES_OF(zeroes, size), &packed);

    struct gzip_reader *reader = gzip_reader_new();
    struct bytes input = buffer_bytes(&packed);
    struct bytes block = NO_BYTES;
    struct error err;
    size_t total = 0;
    do {
        assert_true(gzip_read(reader, &input, &block, &err));
        assert_true(block.size <= 64 * KIB);
        total += block.size;
    } while (block.size > 0);
    assert_int_equal(total, size);
    assert_true(gzip_finish(reader, &err));
    gzip_reader_free(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inflates_members_end_to_end),
        cmocka_unit_test(notices_data_that_is_cut_short),
        cmocka_unit_test(refuses_what_is_not_gzip),
        cmocka_unit_test(gives_a_bomb_out_in_small_blocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
