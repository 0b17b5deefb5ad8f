#include "unit.h"

#include "common/core/memory.h"
#include "schemas/messages.h"

#define LITERAL(text) BYTES_OF(text, sizeof(text) - 1)

static const char *const argv[] = {"echo", "", "héllo"};
static const struct variable env[] = {{"A", "1"}, {"EMPTY", NULL}};
static const struct attach_request sample = {
    .process = {.id = "proc_1"},
    .command = {.argv = {argv, 3}, .env = {env, 2}, .timeout_ms = UINT64_MAX, .open_stdin = true},
    .offset = 7,
};

static void check_sample(const struct attach_request *request)
{
    assert_string_equal(request->process.id, "proc_1");
    assert_string_equal(request->process.tag, "");
    assert_int_equal(request->command.argv.count, 3);
    assert_string_equal(request->command.argv.items[1], "");
    assert_string_equal(request->command.argv.items[2], "héllo");
    assert_null(request->command.argv.items[3]);
    assert_int_equal(request->command.env.count, 2);
    assert_string_equal(request->command.env.items[0].value, "1");
    assert_string_equal(request->command.env.items[1].value, "");
    assert_true(request->command.timeout_ms == UINT64_MAX);
    assert_true(request->command.open_stdin);
    assert_int_equal(request->offset, 7);
}

static void a_message_survives_the_codec_and_outlives_its_bytes(void **state)
{
    struct buffer encoded = {0};
    MESSAGE_ENCODE(attach_request, &sample, &encoded);
    struct error err;
    struct attach_request *decoded = MESSAGE_DECODE(attach_request, buffer_bytes(&encoded), &err);
    buffer_free(&encoded);
    check_sample(decoded);
    AUTO_FREE struct attach_request *copy = MESSAGE_COPY(attach_request, decoded);
    free(decoded);
    check_sample(copy);
}

/* Stored records and old agents depend on these very bytes. */
static void the_encoding_is_a_map_of_tags_without_zeros(void **state)
{
    AUTO_BUFFER encoded = {0};
    struct signal_request request = {.process = {.pid = 300}, .signal = 9};
    MESSAGE_ENCODE(signal_request, &request, &encoded);
    static const char expected[] = "\x82\x01\x81\x02\xcd\x01\x2c\x02\x09";
    assert_int_equal(encoded.size, sizeof(expected) - 1);
    assert_memory_equal(encoded.data, expected, encoded.size);
}

static void unknown_fields_of_any_type_are_skipped(void **state)
{
    struct error err;
    AUTO_FREE struct variable *variable = MESSAGE_DECODE(
        variable, LITERAL("\x83\x63\x93\xc0\xca\0\0\0\0\x81\x01\xd4\x01\x02\x01\xa1n\x64\xc4\x01x"),
        &err);
    assert_non_null(variable);
    assert_string_equal(variable->name, "n");
}

static void malformed_input_is_refused(void **state)
{
    const struct bytes inputs[] = {
        LITERAL(""),
        LITERAL("\x01"),                         /* no map */
        LITERAL("\x80\x00"),                     /* trailing bytes */
        LITERAL("\xdd\x02\x00\x00\x00"),         /* 32 million elements, says the header */
        LITERAL("\x81\x01\xdb\xff\xff\xff\xff"), /* 4 GiB of text */
        LITERAL("\x81\x01\x05"),                 /* a number for text */
        LITERAL("\x81\x01\xa3x\0y"),             /* a NUL in text */
        LITERAL("\x81\xa1k\xa1v"),               /* a key that is no tag */
        LITERAL("\x81\x01\xc1"),                 /* the marker that is never used */
    };
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        struct error err;
        assert_null(MESSAGE_DECODE(variable, inputs[i], &err));
        assert_int_equal(err.code, ERR_PROTOCOL);
    }
}

static void deep_nesting_is_refused(void **state)
{
    uint8_t input[4096] = {0x81, 0x63};
    memset(input + 2, 0x91, sizeof(input) - 3);
    struct error err;
    assert_null(MESSAGE_DECODE(variable, BYTES_OF(input, sizeof(input)), &err));
}

static void a_limit_holds_exactly_and_names_its_field(void **state)
{
    for (size_t extra = 0; extra <= 1; extra++) {
        char name[ENV_NAME_MAX + 2] = "";
        memset(name, 'n', ENV_NAME_MAX + extra);
        AUTO_BUFFER encoded = {0};
        MESSAGE_ENCODE(variable, &(struct variable){.name = name}, &encoded);
        struct error err = {0};
        AUTO_FREE struct variable *decoded = MESSAGE_DECODE(variable, buffer_bytes(&encoded), &err);
        assert_int_equal(decoded == NULL, extra);
        if (extra) {
            assert_int_equal(err.code, ERR_TOO_LARGE);
            assert_contains(err.message, "`name`");
        }
    }
}

static void no_truncation_decodes_and_no_damage_crashes(void **state)
{
    AUTO_BUFFER encoded = {0};
    MESSAGE_ENCODE(attach_request, &sample, &encoded);
    struct error err;
    for (size_t position = 0; position < encoded.size; position++) {
        assert_null(MESSAGE_DECODE(attach_request, BYTES_OF(encoded.data, position), &err));
        for (int step = 0; step <= UINT8_MAX; step++) {
            encoded.data[position]++;
            free(MESSAGE_DECODE(attach_request, buffer_bytes(&encoded), &err));
        }
    }
}

static void tags_are_unique_in_every_message(void **state)
{
#define MESSAGE(name, fields) name##_type(),
    const struct message_type *types[] = {
#include "schemas/messages.def"
    };
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        for (size_t i = 0; i < types[t]->field_count; i++) {
            for (size_t j = 0; j < i; j++) {
                if (types[t]->fields[i].tag == types[t]->fields[j].tag) {
                    fail_msg("%s uses tag %u twice", types[t]->name, types[t]->fields[i].tag);
                }
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_survives_the_codec_and_outlives_its_bytes),
        cmocka_unit_test(the_encoding_is_a_map_of_tags_without_zeros),
        cmocka_unit_test(unknown_fields_of_any_type_are_skipped),
        cmocka_unit_test(malformed_input_is_refused),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(a_limit_holds_exactly_and_names_its_field),
        cmocka_unit_test(no_truncation_decodes_and_no_damage_crashes),
        cmocka_unit_test(tags_are_unique_in_every_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
