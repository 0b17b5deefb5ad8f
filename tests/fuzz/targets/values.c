/* The small parsers that every daemon shares. The first byte picks one of them. */
#include <jansson.h>

#include "common/core/clock.h"
#include "common/host/encoding.h"
#include "common/http/gzip.h"
#include "common/outbound/address_rule.h"
#include "common/redis/fitness.h"
#include "common/redis/location.h"
#include "fuzz.h"

enum {
    INFLATED_SIZE_MAX = 96 * KIB,
};

static void read_base64(struct bytes input)
{
    AUTO_BUFFER decoded = {0};
    bool is_base64 = base64_decode(input, &decoded);
    assert(is_base64 ? input.size % 4 == 0 : decoded.size == 0);
    buffer_free(&decoded);
    AUTO_BUFFER encoded = {0};
    base64_encode(input, &encoded);
    is_base64 = base64_decode(buffer_bytes(&encoded), &decoded);
    assert(is_base64 && same_bytes(buffer_bytes(&decoded), input));
}

static bool is_utf8(struct bytes text)
{
    json_auto_t *string = json_stringn(text.size > 0 ? (const char *)text.data : "", text.size);
    return string != NULL;
}

static void repair_utf8(struct bytes input)
{
    AUTO_BUFFER repaired = {0};
    utf8_repair(input, &repaired);
    assert(is_utf8(buffer_bytes(&repaired)));
    assert(same_bytes(buffer_bytes(&repaired), input) == is_utf8(input));
}

static void read_times(struct bytes input)
{
    AUTO_FREE char *text = text_of_bytes(input);
    uint64_t value = 0;
    assert(!text_to_number(text, UINT64_MAX, &value) || value == strtoull(text, NULL, 10));
    assert(!text_to_duration(text, &value) || value > 0);
    uint64_t again = 0;
    if (clock_parse(text, &value)) {
        bool parses = clock_parse(clock_format(value).text, &again);
        assert(parses && (again == value || text_after(text, "9999-12-3") != NULL));
    }
}

static void read_networks(struct bytes input)
{
    AUTO_FREE char *text = text_of_bytes(input);
    struct network network;
    if (network_parse(text, &network)) {
        struct network first;
        bool parses = network_parse(address_text(&network).text, &first);
        assert(parses && network_contains(&network, first.address));
    }
    struct address_rule rule = {0};
    struct error err;
    address_rule_parse(text, &rule, &err);
}

static void read_redis_url(struct bytes input)
{
    AUTO_FREE char *url = text_of_bytes(input);
    struct redis_location location = {0};
    struct error err;
    if (redis_location_parse(url, &location, &err)) {
        assert(location.server_count <= REDIS_SERVERS_MAX);
        assert((location.server_count == 0) == (text_after(url, "unix://") != NULL));
    }
}

static void read_redis_info(struct bytes input)
{
    AUTO_FREE char *info = text_of_bytes(input);
    struct error err;
    redis_fitness_check(info, &err);
    free(redis_fitness_eviction(info));
}

static void inflate_pieces(void *context, struct cutter *pieces, struct buffer *account)
{
    struct gzip_reader *reader = gzip_reader_new();
    struct error err;
    bool is_sound = true;
    for (struct bytes piece; is_sound && cutter_next(pieces, &piece);) {
        struct bytes block = NO_BYTES;
        do {
            is_sound = gzip_read(reader, &piece, &block, &err);
            buffer_append(account, is_sound ? block : NO_BYTES);
            is_sound = is_sound && account->size <= INFLATED_SIZE_MAX;
        } while (is_sound && block.size > 0);
    }
    if (!is_sound || !gzip_finish(reader, &err)) {
        buffer_free(account); /* how much comes out before a fault depends on the cuts */
        buffer_append_text(account, "failed");
    }
    gzip_reader_free(reader);
}

static void read_gzip(struct bytes input)
{
    check_any_split(input, inflate_pieces, NULL);
}

void fuzz_one(struct bytes input)
{
    static void (*const readers[])(struct bytes input) = {
        read_base64,    repair_utf8, read_times,      read_networks,
        read_redis_url, read_gzip,   read_redis_info,
    };
    size_t choice = take_byte(&input) % COUNT_OF(readers);
    readers[choice](input);
}
