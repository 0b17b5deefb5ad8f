#include "namespace.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "netns/protocol.h"
#include "store/folders.h"
#include "vmm/process.h"

enum {
    ANSWER_TIMEOUT_SECONDS = 60,
};

static bool spawn(const char *command, int input, int output, pid_t *pid, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/lib/warren/warren-netns", folders.installation);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0) {
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    }
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int status = posix_spawn(pid, path, &actions, NULL, (char *[]){path, (char *)command, NULL},
                             (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    return status == 0 || error_system(err, status, "cannot run %s", path);
}

static bool receive(int socket, int *slots, size_t count, struct error *err)
{
    char text[ERROR_MESSAGE_MAX + 1] = {0};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(NETNS_SLOT_COUNT * sizeof(int))];
    } control = {.space = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){text, ERROR_MESSAGE_MAX},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    struct timeval timeout = {.tv_sec = ANSWER_TIMEOUT_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0) {
        return error_system(err, errno, "warren-netns does not answer");
    }
    size_t size = message.msg_controllen == 0 ? 0 : control.header.cmsg_len - CMSG_LEN(0);
    memcpy(slots, CMSG_DATA(&control.header), size);
    if ((message.msg_flags & MSG_CTRUNC) != 0) {
        return error_system(err, EMFILE, "cannot take the descriptors of a network namespace");
    }
    return size == count * sizeof(int) ||
           error_set(err, ERR_INTERNAL, "%s", text[0] != '\0' ? text : "warren-netns has crashed");
}

static bool ask_helper(const char *command, int input, int *slots, size_t count, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return error_system(err, errno, "cannot make a socket pair");
    }
    AUTO_CLOSE int ours = ends[0];
    pid_t pid = 0;
    bool spawned = spawn(command, input, ends[1], &pid, err);
    close(ends[1]);
    if (!spawned) {
        return false;
    }
    bool answered = receive(ours, slots, count, err);
    kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return answered;
}

static bool fill(struct namespace *namespace, int handle, struct error *err)
{
    int slots[NETNS_SLOT_COUNT] = {-1, -1, -1, -1};
    slots[NETNS_NAMESPACE] = handle;
    bool filled = handle < 0 ? ask_helper(NETNS_CREATE, -1, slots, NETNS_SLOT_COUNT, err)
                             : ask_helper(NETNS_LISTEN, handle, slots, NETNS_LISTENER_COUNT, err);
    *namespace = (struct namespace){
        .handle = slots[NETNS_NAMESPACE],
        .tap = slots[NETNS_TAP],
        .connections = slots[NETNS_CONNECTIONS],
        .queries = slots[NETNS_QUERIES],
    };
    if (!filled) {
        namespace_close(namespace);
    }
    return filled;
}

bool namespace_create(struct namespace *namespace, struct error *err)
{
    return fill(namespace, -1, err);
}

bool namespace_recover(struct namespace *namespace, const char *vm_folder, struct error *err)
{
    pid_t pid = 0;
    if (!process_read_pid(vm_folder, &pid, err)) {
        return false;
    }
    AUTO_FREE char *path = text_format("/proc/%d/ns/net", pid);
    AUTO_CLOSE int handle = open(path, O_RDONLY | O_CLOEXEC);
    if (handle < 0) {
        return error_system(err, errno, "cannot open %s", path);
    }
    /* Afterwards, so that the pid cannot have passed to another sandbox's VMM. */
    AUTO_CLOSE int vmm = process_find(vm_folder, err);
    return vmm >= 0 && fill(namespace, descriptor_take(&handle), err);
}

void namespace_close(struct namespace *namespace)
{
    descriptor_release(&namespace->handle);
    descriptor_release(&namespace->tap);
    descriptor_release(&namespace->connections);
    descriptor_release(&namespace->queries);
}

static bool close_copy(void *context, struct error *err)
{
    namespace_close(context);
    return true;
}

static void free_copy(void *context, const struct error *err)
{
    free(context);
}

void namespace_discard(struct namespace *namespace)
{
    if (namespace->handle >= 0 || namespace->connections >= 0) {
        struct namespace *copy = NEW(struct namespace);
        *copy = *namespace;
        *namespace = NO_NAMESPACE;
        work_run(close_copy, free_copy, copy);
    }
}

/* ---- The spare ---- */

static struct {
    pthread_mutex_t lock;
    bool is_ready;
    struct namespace namespace;
    bool is_coming; /* only the loop uses this */
} spare = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool namespace_take(struct namespace *namespace, struct error *err)
{
    pthread_mutex_lock(&spare.lock);
    bool was_ready = spare.is_ready;
    if (was_ready) {
        *namespace = spare.namespace;
        spare.is_ready = false;
    }
    pthread_mutex_unlock(&spare.lock);
    return was_ready || namespace_create(namespace, err);
}

static bool make_spare(void *context, struct error *err)
{
    pthread_mutex_lock(&spare.lock);
    bool is_ready = spare.is_ready;
    pthread_mutex_unlock(&spare.lock);
    struct namespace fresh;
    if (is_ready || !namespace_create(&fresh, err)) {
        return is_ready;
    }
    pthread_mutex_lock(&spare.lock);
    spare.namespace = fresh;
    spare.is_ready = true;
    pthread_mutex_unlock(&spare.lock);
    return true;
}

/* A failure is left for the next VM to meet, and to report. */
static void on_spare_made(void *context, const struct error *err)
{
    spare.is_coming = false;
}

void namespace_restock(void)
{
    if (!spare.is_coming) {
        spare.is_coming = true;
        work_run(make_spare, on_spare_made, NULL);
    }
}
