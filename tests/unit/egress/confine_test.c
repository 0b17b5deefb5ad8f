#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

static bool is_filtered(long result)
{
    return result < 0 && errno == ENOSYS;
}

static void the_filter_leaves_ip_sockets_and_no_way_out(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        pid_t parent = getppid();
        bool holds = confine_system_calls(&err) && socket(AF_INET, SOCK_STREAM, 0) >= 0 &&
                     is_filtered(socket(AF_UNIX, SOCK_STREAM, 0)) &&
                     is_filtered(open("/dev/null", O_WRONLY)) && is_filtered(kill(parent, 0)) &&
                     is_filtered(execl("/bin/false", "false", NULL));
        _exit(holds ? 0 : 2);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_filter_leaves_ip_sockets_and_no_way_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
