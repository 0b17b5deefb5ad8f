/* warren-netns: see protocol.h. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "join.h"
#include "parts.h"
#include "protocol.h"
#include "schemas/guest_network.h"
#include "schemas/sizes.h"

enum {
    BACKLOG = 1024,
    ID_MAP_MAX = 64,
};

_Noreturn void give_up(const char *format, ...)
{
    char message[ERROR_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    send(STDOUT_FILENO, message, strlen(message), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

void require(bool succeeded, const char *step)
{
    if (!succeeded) {
        give_up("cannot %s: %s", step, strerror(errno));
    }
}

bool write_setting(const char *path, const char *value)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, value, strlen(value)) >= 0 && close(fd) == 0;
}

static bool keep_id(const char *map_path, unsigned id)
{
    char map[ID_MAP_MAX];
    snprintf(map, sizeof(map), "%u %u 1", id, id);
    return write_setting(map_path, map);
}

/* An ordinary user gets the right to make one from a user namespace, and keeps their ids in it.
 * Root cannot do that: its VMMs run as other users, whom such a namespace would lack. */
static void enter_new_namespace(void)
{
    if (unshare(CLONE_NEWNET) == 0) {
        return;
    }
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (errno != EPERM || uid == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 ||
        !write_setting("/proc/self/setgroups", "deny") || !keep_id("/proc/self/uid_map", uid) ||
        !keep_id("/proc/self/gid_map", gid)) {
        give_up("cannot make a network namespace: %s. Run the worker as root, with CAP_SYS_ADMIN "
                "and CAP_NET_ADMIN, or let users make namespaces (the sysctls "
                "user.max_user_namespaces and user.max_net_namespaces, and on Ubuntu "
                "kernel.apparmor_restrict_unprivileged_userns=0)",
                strerror(errno));
    }
}

/* Only a sandbox's namespace has the gateway's address, so this fails in any other. The listeners
 * of an earlier worker may not be closed yet. */
static int open_listener(int type, uint16_t port)
{
    const int yes = 1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    inet_pton(AF_INET, GUEST_GATEWAY, &address.sin_addr);
    int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);
    require(fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) == 0 &&
                setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof(yes)) == 0 &&
                bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
                (type != SOCK_STREAM || listen(fd, BACKLOG) == 0),
            "listen in the sandbox's network namespace");
    return fd;
}

static void send_descriptors(const int *descriptors, size_t count)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(NETNS_SLOT_COUNT * sizeof(int))];
    } control = {.space = {0}};
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    memcpy(CMSG_DATA(&control.header), descriptors, count * sizeof(int));
    struct msghdr message = {
        .msg_iov = &(struct iovec){"", 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_SPACE(count * sizeof(int)),
    };
    require(sendmsg(STDOUT_FILENO, &message, MSG_NOSIGNAL) >= 0, "answer the worker");
}

int main(int argc, char **argv)
{
    bool creates = argc == 2 && strcmp(argv[1], NETNS_CREATE) == 0;
    if (!creates && (argc != 2 || strcmp(argv[1], NETNS_LISTEN) != 0)) {
        errx(EXIT_FAILURE, "only warren-worker runs this program");
    }
    closefrom(STDERR_FILENO + 1);
    int slots[NETNS_SLOT_COUNT];
    if (creates) {
        enter_new_namespace();
        slots[NETNS_NAMESPACE] = open("/proc/self/ns/net", O_RDONLY);
        require(slots[NETNS_NAMESPACE] >= 0, "open the new network namespace");
        slots[NETNS_TAP] = tap_create();
        rules_install();
    } else {
        require(netns_join(STDIN_FILENO), "enter the sandbox's network namespace");
    }
    slots[NETNS_CONNECTIONS] = open_listener(SOCK_STREAM, CONNECTIONS_PORT);
    slots[NETNS_QUERIES] = open_listener(SOCK_DGRAM, QUERIES_PORT);
    send_descriptors(slots, creates ? NETNS_SLOT_COUNT : NETNS_LISTENER_COUNT);
    return EXIT_SUCCESS;
}
