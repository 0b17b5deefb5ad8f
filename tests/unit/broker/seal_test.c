#include "unit.h"

#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/file.h"
#include "common/host/settings.h"
#include "network/seal.h"

static bool use_key(const char *content)
{
    char path[] = "/tmp/warren-seal-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    struct error err;
    assert_true(file_write_all(fd, bytes_of_text(content), &err));
    settings.secrets_key = path;
    bool is_taken = seal_setup(&err);
    settings.secrets_key = "";
    unlink(path);
    return is_taken;
}

static bool opens(const char *purpose, struct bytes sealed)
{
    struct error err;
    AUTO_FREE char *text = seal_open(purpose, sealed, &err);
    assert_true(text == NULL || text_equal(text, "a value"));
    return text != NULL;
}

static void only_a_whole_key_is_taken(void **state)
{
    struct error err;
    assert_true(seal_setup(&err));
    assert_false(seal_check_key(&err));
    assert_non_null(strstr(err.message, "--secrets-key"));

    struct digest key = digest_random();
    AUTO_FREE char *too_long = text_format("%s00", key.hex);
    AUTO_FREE char *with_line_end = text_format("%s\r\n", key.hex);
    assert_false(use_key(""));
    assert_false(use_key(key.hex + 2));
    assert_false(use_key(too_long));
    assert_true(use_key(with_line_end));
}

static void it_opens_only_as_it_was_sealed(void **state)
{
    assert_true(use_key(digest_random().hex));
    AUTO_BUFFER sealed = {0};
    AUTO_BUFFER again = {0};
    seal_text("one", "a value", &sealed);
    seal_text("one", "a value", &again);
    assert_memory_not_equal(sealed.data, again.data, sealed.size);
    assert_true(opens("one", buffer_bytes(&sealed)));
    assert_false(opens("two", buffer_bytes(&sealed)));
    for (size_t i = 0; i < sealed.size; i++) {
        assert_false(opens("one", BYTES_OF(sealed.data, i)));
        sealed.data[i] ^= 1;
        assert_false(opens("one", buffer_bytes(&sealed)));
        sealed.data[i] ^= 1;
    }
    assert_true(use_key(digest_random().hex));
    assert_false(opens("one", buffer_bytes(&sealed)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_whole_key_is_taken),
        cmocka_unit_test(it_opens_only_as_it_was_sealed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
