#include "common/host/daemon.h"
#include "dispatch.h"

int main(int argc, char **argv)
{
    int status = dispatch(argv + 1);
    daemon_exit(status); /* exit() would wait for a thread that is blocked on stdin */
}
