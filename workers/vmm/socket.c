#include "socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/core/memory.h"

enum {
    BACKLOG = 8,
};

static int open_socket(const char *folder, const char *name, bool listening, struct error *err)
{
    AUTO_CLOSE int parent = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd =
        parent < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", parent, name);
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    if (fd >= 0 && (listening ? bind(fd, generic, sizeof(address)) == 0 && listen(fd, BACKLOG) == 0
                              : connect(fd, generic, sizeof(address)) == 0)) {
        return descriptor_take(&fd);
    }
    error_system(err, errno, "cannot %s %s/%s", listening ? "listen on" : "connect to", folder,
                 name);
    return -1;
}

int socket_listen(const char *folder, const char *name, struct error *err)
{
    return open_socket(folder, name, true, err);
}

int socket_connect(const char *folder, const char *name, struct error *err)
{
    return open_socket(folder, name, false, err);
}
