/* The body of a Connect stream: the same messages however it is split, each written back as it
 * came, and with no more JSON values than the gateway counted before it parsed them. */
#include "e2b/envelope.h"
#include "fuzz.h"
#include "web/fields.h"
#include "web/json.h"

static size_t count_values(json_t *value)
{
    size_t count = 1;
    size_t index = 0;
    const char *key = NULL;
    json_t *member = NULL;
    json_array_foreach(value, index, member) {
        count += count_values(member);
    }
    json_object_foreach(value, key, member) {
        count += count_values(member);
    }
    return count;
}

static void check_json(struct bytes message)
{
    size_t counted = json_count_values(message);
    json_auto_t *value = json_loadb((const char *)message.data, message.size,
                                    JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    if (value == NULL) {
        return;
    }
    assert(count_values(value) <= counted);
    struct error err;
    uint64_t pid = 1;
    assert(!field_number(value, "event.process.pid", 1, UINT32_MAX, &pid, &err) ||
           (pid >= 1 && pid <= UINT32_MAX));
    AUTO_BUFFER data = {0};
    field_base64(value, "event.input.stdin", &data, &err);
}

static void check_written_back(struct bytes message, struct bytes original)
{
    AUTO_BUFFER written = {0};
    envelope_begin(&written);
    buffer_append(&written, message);
    envelope_seal(&written, ENVELOPE_MESSAGE);
    assert(same_bytes(buffer_bytes(&written), original));
}

static void read_messages(void *context, struct cutter *pieces, struct buffer *account)
{
    AUTO_BUFFER held = {0};
    for (struct bytes piece; cutter_next(pieces, &piece);) {
        buffer_append(&held, piece);
        AUTO_CUTTER exact = cutter_new(buffer_bytes(&held), false);
        struct bytes rest = NO_BYTES;
        cutter_next(&exact, &rest);
        struct bytes message;
        struct error err;
        enum envelope_result result;
        while ((result = envelope_read(&rest, &message, &err)) == ENVELOPE_READ) {
            size_t size = held.size - rest.size;
            check_written_back(message, BYTES_OF(held.data, size));
            check_json(message);
            buffer_append(account, BYTES_OF(held.data, size));
            buffer_consume(&held, size);
        }
        if (result == ENVELOPE_FAILED) {
            buffer_printf(account, "failed %d", err.code);
            return;
        }
    }
}

void fuzz_one(struct bytes input)
{
    check_any_split(input, read_messages, NULL);
}
