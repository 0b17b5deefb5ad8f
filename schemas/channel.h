/* How a worker reaches its guest's agent where the VMM has no virtio serial port. */
#pragma once

/* On the kernel's command line, and so in the agent's environment. */
#define CHANNEL_VARIABLE "WARREN_CHANNEL"
#define CHANNEL_VSOCK "vsock"

enum {
    CHANNEL_VSOCK_PORT = 1,
};
