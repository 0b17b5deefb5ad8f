/* The egress log that a released version wrote. */
#include <openssl/crypto.h>
#include <stdio.h>
#include <sys/mman.h>

#include "common/core/memory.h"
#include "journal.h"
#include "recording.h"

enum {
    STRETCH_MAX = 4096,
};

static int unpack(const char *name)
{
    AUTO_FREE char *path = recording_path(name);
    FILE *text = fopen(path, "re");
    assert_non_null(text);
    int fd = memfd_create("journal", 0);
    char line[2 * STRETCH_MAX];
    while (fgets(line, sizeof(line), text) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        char *hex = NULL;
        off_t offset = strtol(line, &hex, 10);
        uint8_t bytes[STRETCH_MAX];
        size_t size = 0;
        assert_int_equal(OPENSSL_hexstr2buf_ex(bytes, sizeof(bytes), &size, hex + 1, '\0'), 1);
        assert_int_equal(pwrite(fd, bytes, size, offset), size);
    }
    fclose(text);
    /* The zeros at its end were left out too. */
    assert_int_equal(ftruncate(fd, lseek(fd, 0, SEEK_END) + STRETCH_MAX), 0);
    return fd;
}

static void a_log_of_format_1_opens_whole(void **state)
{
    struct error err;
    struct journal journal;
    assert_true(journal_open(&journal, unpack("1/egress-log.txt"), &err));
    AUTO_FREE struct egress_log_page *page =
        journal_read_log(&journal, &(struct egress_log_query){.limit = EGRESS_LOG_PAGE_MAX});
    assert_int_equal(page->entries.count, 3);

    const struct egress_entry *allowed = &page->entries.items[1];
    assert_string_equal(allowed->request, "GET /seen");
    assert_string_equal(allowed->name, "api.test");
    assert_int_equal(allowed->port, 443);
    assert_int_equal(allowed->status, 200);
    assert_string_equal(allowed->rule, "allow[0]");
    assert_true(allowed->allowed);

    const struct egress_entry *denied = &page->entries.items[2];
    assert_string_equal(denied->name, "denied.test");
    assert_contains(denied->reason, "no rule");
    assert_false(denied->allowed);

    AUTO_FREE struct stand_in *newest = journal_read_stand_in(&journal, 0);
    assert_non_null(newest);
    assert_string_equal(newest->name, "api.test");
    journal_close(&journal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_of_format_1_opens_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
