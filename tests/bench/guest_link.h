#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/stream/wire.h"

/* The socket on stdin. One that cannot be connected before its VMM runs comes with an argument: a
 * descriptor, on which a byte says that it now is. */
static inline struct wire *guest_link(char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    char go = 0;
    if (argv[1] != NULL &&
        (puts("waiting") < 0 || read((int)strtol(argv[1], NULL, 10), &go, 1) != 1)) {
        _exit(EXIT_FAILURE);
    }
    return wire_from_descriptor(STDIN_FILENO);
}
