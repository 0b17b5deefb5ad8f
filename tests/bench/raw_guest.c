/* A guest's /init that does nothing but write zeros to the channel, to show how fast that is. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "schemas/channel.h"

enum {
    WRITE_SIZE = 32 * 1024, /* the most that the driver takes at once */
    PORT_POLL_US = 10 * 1000,
};

static void load_modules(void)
{
    glob_t modules = {0};
    glob("/modules/*.ko", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        syscall(SYS_finit_module, open(modules.gl_pathv[i], O_RDONLY), "", 0);
    }
    globfree(&modules);
}

static int await_port(void)
{
    for (;; usleep(PORT_POLL_US)) {
        glob_t ports = {0};
        int port = glob("/dev/vport*", 0, NULL, &ports) == 0 ? open(ports.gl_pathv[0], O_RDWR) : -1;
        globfree(&ports);
        if (port >= 0) {
            return port;
        }
    }
}

static int await_connection(void)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK,
        .svm_cid = VMADDR_CID_ANY,
        .svm_port = CHANNEL_VSOCK_PORT,
    };
    int listener = socket(AF_VSOCK, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, 1) != 0) {
        return -1;
    }
    return accept(listener, NULL, NULL);
}

int main(void)
{
    static char zeros[WRITE_SIZE];
    if (getpid() != 1 || mount("dev", "/dev", "devtmpfs", 0, NULL) != 0) {
        fputs("raw-guest runs only as the first process of a guest\n", stderr);
        return EXIT_FAILURE;
    }
    load_modules();
    int port = getenv(CHANNEL_VARIABLE) != NULL ? await_connection() : await_port();
    while (write(port, zeros, sizeof(zeros)) > 0) {
    }
    return EXIT_FAILURE;
}
