#include "unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/file.h"
#include "up/child_log.h"

static struct error err;
static char *folder;
static char *path;
static struct child_log *child_log;

static int open_log(void **state)
{
    folder = mkdtemp(text_copy("/tmp/warren-log-XXXXXX"));
    path = text_format("%s/child.log", folder);
    child_log = child_log_open(path, &err);
    return child_log == NULL;
}

static int close_log(void **state)
{
    child_log_close(child_log);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    bool removed = folder_remove(folder, &err);
    free(path);
    free(folder);
    return !removed;
}

static void print(const char *text)
{
    assert_true(file_write_all(child_log_input(child_log), bytes_of_text(text), &err));
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

static off_t size_of(const char *file)
{
    struct stat status;
    assert_int_equal(stat(file, &status), 0);
    return status.st_size;
}

static void only_warnings_and_errors_are_echoed(void **state)
{
    AUTO_CLOSE int real_stderr = dup(STDERR_FILENO);
    AUTO_CLOSE int captured = memfd_create("stderr", 0);
    dup2(captured, STDERR_FILENO);
    print("2026-01-01T00:00:00.000Z info  a: an error is only mentioned\n"
          "2026-01-01T00:00:00.000Z warn  a: in two ");
    print("pieces\n2026-01-01T00:00:00.000Z error a: bad\nan error of another program\n");
    dup2(real_stderr, STDERR_FILENO);

    char echoed[256] = "";
    assert_true(pread(captured, echoed, sizeof(echoed) - 1, 0) > 0);
    assert_string_equal(echoed, "2026-01-01T00:00:00.000Z warn  a: in two pieces\n"
                                "2026-01-01T00:00:00.000Z error a: bad\n");
}

static void last_words_need_no_newline_and_are_given_once(void **state)
{
    print("first\nlast");
    assert_string_equal(child_log_last_words(child_log), "last");
    assert_string_equal(child_log_last_words(child_log), "");
    assert_int_equal(size_of(path), strlen("first\nlast"));
}

static void endless_output_fills_only_two_files(void **state)
{
    char piece[8 * CHILD_LOG_LINE_MAX + 1] = "";
    memset(piece, 'x', sizeof(piece) - 1);
    for (size_t total = 0; total < 3 * CHILD_LOG_FILE_MAX; total += sizeof(piece) - 1) {
        print(piece);
    }
    AUTO_FREE char *older = text_format("%s.1", path);
    assert_int_equal(size_of(older), CHILD_LOG_FILE_MAX);
    assert_int_equal(size_of(path), CHILD_LOG_FILE_MAX);
}

#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, open_log, close_log)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOG_TEST(only_warnings_and_errors_are_echoed),
        LOG_TEST(last_words_need_no_newline_and_are_given_once),
        LOG_TEST(endless_output_fills_only_two_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
