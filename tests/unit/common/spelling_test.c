/* Hints for mistyped names. */
#include "unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/host/spelling.h"

static void the_nearest_name_is_offered(void **state)
{
    struct spelling spelling = {.typed = "comand"};
    spelling_offer(&spelling, "cwd");
    assert_null(spelling.nearest);
    spelling_offer(&spelling, "commands");
    spelling_offer(&spelling, "command");
    assert_string_equal(spelling.nearest, "command");
}

static void a_huge_name_is_not_read_to_its_end(void **state)
{
    size_t page = (size_t)getpagesize();
    char *endless =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(endless, 'x', page);
    assert_int_equal(mprotect(endless + page, page, PROT_NONE), 0);
    struct spelling spelling = {.typed = endless};
    spelling_offer(&spelling, "command");
    assert_null(spelling.nearest);
    munmap(endless, 2 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_name_is_offered),
        cmocka_unit_test(a_huge_name_is_not_read_to_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
