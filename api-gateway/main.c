#include "common/host/daemon.h"
#include "gateway.h"

int main(int argc, char **argv)
{
    static const struct daemon gateway = {
        .program = PROGRAM_GATEWAY,
        .name = "warren-gateway",
        .summary = "Serves Warren's HTTP API. It keeps no state, so any number may run.",
        .start = gateway_start,
    };
    daemon_run(&gateway, argv);
}
