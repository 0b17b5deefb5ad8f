/* A guest that says on its channel whatever a script tells it to. rogue.py writes the script, and
 * appends it to this executable.
 *
 * As a guest's first process, it opens the channel itself. Run as root in a sandbox, it stops the
 * agent and takes the agent's descriptor. Only QEMU's serial port is known to it. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/stream/frame.h"

#define PORT_PREFIX "/dev/vport"

enum {
    AGENT = 1,
    AGENT_DESCRIPTORS_MAX = 256,
    POLL_US = 10 * 1000,
    READ_SIZE = 64 * 1024,
};

/* In a script, each of these is followed by `size` bytes to write. */
struct rule {
    uint32_t kind;   /* of the frame that it answers */
    uint32_t method; /* which that frame opens; 0 for other kinds */
    uint32_t times;  /* 0: for ever, and nothing more is read */
    uint32_t pause_us;
    uint32_t size;
};

static void load_modules(void)
{
    glob_t modules = {0};
    glob("/modules/*.ko", 0, NULL, &modules);
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        AUTO_CLOSE int module = open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        syscall(SYS_finit_module, module, "", 0);
    }
    globfree(&modules);
}

static int open_port(void)
{
    mount("dev", "/dev", "devtmpfs", 0, NULL);
    load_modules();
    int port = -1;
    while (port < 0) {
        usleep(POLL_US);
        glob_t ports = {0};
        if (glob(PORT_PREFIX "*", 0, NULL, &ports) == 0) {
            port = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC);
        }
        globfree(&ports);
    }
    return port;
}

/* Anywhere else, the first process is not ours to stop. */
static bool is_in_sandbox(void)
{
    char path[PATH_MAX] = "";
    return readlink("/proc/1/exe", path, sizeof(path) - 1) > 0 && text_after(path, "/init") &&
           access("/run/warren", F_OK) == 0 && access("/sys/class/virtio-ports", F_OK) == 0;
}

static bool agent_is_waiting(void)
{
    AUTO_CLOSE int file = open("/proc/1/syscall", O_RDONLY | O_CLOEXEC);
    char text[16] = "";
    long call = read(file, text, sizeof(text) - 1) > 0 ? strtol(text, NULL, 10) : -1;
    return call == SYS_epoll_wait || call == SYS_epoll_pwait;
}

/* Between two turns of its loop, the agent is not in the middle of a frame. */
static bool stop_agent(void)
{
    while (ptrace(PTRACE_SEIZE, AGENT, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, AGENT, NULL, NULL);
        waitpid(AGENT, NULL, __WALL);
        if (agent_is_waiting()) {
            return true;
        }
        ptrace(PTRACE_DETACH, AGENT, NULL, NULL);
        usleep(POLL_US);
    }
    return false;
}

static int take_port(void)
{
    AUTO_CLOSE int agent = stop_agent() ? pidfd_open(AGENT, 0) : -1;
    for (int fd = 0; agent >= 0 && fd < AGENT_DESCRIPTORS_MAX; fd++) {
        AUTO_FREE char *link = text_format("/proc/1/fd/%d", fd);
        char target[sizeof(PORT_PREFIX)] = "";
        if (readlink(link, target, sizeof(target) - 1) > 0 && text_equal(target, PORT_PREFIX)) {
            return pidfd_getfd(agent, fd, 0);
        }
    }
    return -1;
}

/* The executable's last eight bytes are the size of the script that comes before them. */
static struct bytes map_script(const char *executable)
{
    AUTO_CLOSE int file = open(executable, O_RDONLY | O_CLOEXEC);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    const uint8_t *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED) {
        return NO_BYTES;
    }
    uint64_t script_size = 0;
    const uint8_t *end = start + size - sizeof(script_size);
    memcpy(&script_size, end, sizeof(script_size));
    return BYTES_OF(end - script_size, script_size);
}

static void fill_in(struct buffer *text, const char *blank, const void *value)
{
    size_t size = strlen(blank);
    uint8_t *end = text->data + text->size;
    for (uint8_t *at = text->data; (at = memmem(at, (size_t)(end - at), blank, size)) != NULL;
         at += size) {
        memcpy(at, value, size);
    }
}

static void write_all(int port, struct bytes bytes)
{
    while (bytes.size > 0) {
        poll(&(struct pollfd){.fd = port, .events = POLLOUT}, 1, -1);
        ssize_t written = write(port, bytes.data, bytes.size);
        bytes = bytes_after(bytes, written < 0 ? 0 : (size_t)written);
    }
}

static void follow(int port, const struct rule *rule, struct bytes words, const struct frame *frame)
{
    AUTO_BUFFER text = {0};
    buffer_reserve(&text, words.size + 1);
    buffer_append(&text, words);
    uint64_t trailer = ~frame->session;
    fill_in(&text, "SESSION>", &frame->session);
    fill_in(&text, "<SESSION", &trailer);
    fill_in(&text, "STRM", &frame->stream);
    for (uint32_t done = 0; rule->times == 0 || done < rule->times; done++) {
        write_all(port, buffer_bytes(&text));
        if (rule->pause_us > 0) {
            usleep(rule->pause_us);
        }
    }
}

static void answer(int port, struct bytes script, const struct frame *frame)
{
    struct error err;
    AUTO_FREE struct stream_opening *opening =
        frame->kind == FRAME_OPEN ? MESSAGE_DECODE(stream_opening, frame->payload, &err) : NULL;
    while (script.size > 0) {
        struct rule rule;
        memcpy(&rule, script.data, sizeof(rule));
        if (rule.kind == frame->kind && rule.method == (opening == NULL ? 0 : opening->method)) {
            follow(port, &rule, BYTES_OF(script.data + sizeof(rule), rule.size), frame);
        }
        script = bytes_after(script, sizeof(rule) + rule.size);
    }
}

int main(int argc, char **argv)
{
    if (getpid() != AGENT && !is_in_sandbox()) {
        fputs("rogue-guest runs only in a guest\n", stderr);
        return EXIT_FAILURE;
    }
    struct bytes script = map_script(argv[0]);
    int port = getpid() == AGENT ? open_port() : take_port();
    if (port < 0) {
        perror("rogue-guest cannot take the channel");
        return EXIT_FAILURE;
    }
    AUTO_BUFFER input = {0};
    for (;;) {
        poll(&(struct pollfd){.fd = port, .events = POLLIN}, 1, -1);
        ssize_t got = read(port, buffer_reserve(&input, READ_SIZE), READ_SIZE);
        if (got <= 0) { /* no worker is connected */
            usleep(POLL_US);
            continue;
        }
        input.size += (size_t)got;
        struct bytes rest = buffer_bytes(&input);
        struct frame frame;
        for (enum frame_result result;
             (result = frame_read(&rest, 0, &frame)) != FRAME_INCOMPLETE;) {
            if (result == FRAME_WHOLE) {
                answer(port, script, &frame);
            }
        }
        buffer_consume(&input, input.size - rest.size);
    }
}
