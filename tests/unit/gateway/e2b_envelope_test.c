#include "e2b/envelope.h"
#include "unit.h"

static const char two_messages[] = "\0\0\0\0\2{}\0\0\0\0\0";

static void nothing_is_taken_until_a_message_is_whole(void **state)
{
    struct bytes message;
    struct error err;
    for (size_t size = 0; size < ENVELOPE_HEAD_SIZE + 2; size++) {
        struct bytes input = BYTES_OF(two_messages, size);
        assert_int_equal(envelope_read(&input, &message, &err), ENVELOPE_NEED_MORE);
        assert_int_equal(input.size, size);
    }
    struct bytes input = BYTES_OF(two_messages, sizeof(two_messages) - 1);
    assert_int_equal(envelope_read(&input, &message, &err), ENVELOPE_READ);
    assert_int_equal(message.size, 2);
    assert_memory_equal(message.data, "{}", 2);
    assert_int_equal(envelope_read(&input, &message, &err), ENVELOPE_READ);
    assert_int_equal(message.size + input.size, 0);
}

static void a_bad_head_fails_before_its_message_arrives(void **state)
{
    struct bytes message;
    struct error err;
    struct bytes huge = BYTES_OF("\0\xff\xff\xff\xff", ENVELOPE_HEAD_SIZE);
    assert_int_equal(envelope_read(&huge, &message, &err), ENVELOPE_FAILED);
    assert_int_equal(err.code, ERR_TOO_LARGE);
    struct bytes compressed = BYTES_OF("\1\0\0\0\2", ENVELOPE_HEAD_SIZE);
    assert_int_equal(envelope_read(&compressed, &message, &err), ENVELOPE_FAILED);
    assert_int_equal(err.code, ERR_INVALID);
}

static void sealing_writes_the_flags_and_the_length(void **state)
{
    AUTO_BUFFER out = {0};
    envelope_begin(&out);
    buffer_printf(&out, "%258s", "");
    envelope_seal(&out, ENVELOPE_LAST);
    assert_memory_equal(out.data, "\2\0\0\1\2 ", ENVELOPE_HEAD_SIZE + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_taken_until_a_message_is_whole),
        cmocka_unit_test(a_bad_head_fails_before_its_message_arrives),
        cmocka_unit_test(sealing_writes_the_flags_and_the_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
