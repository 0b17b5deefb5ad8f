#include "announcer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <uv.h>

#include "common/core/memory.h"
#include "identity.h"
#include "trust.h"

#define ADDRESS "\0warren-sandbox"

static int listener = -1;

static void append_with_nul(struct buffer *out, const char *text)
{
    buffer_append(out, BYTES_OF(text, strlen(text) + 1));
}

static void append_variables(struct buffer *out, struct variable_list variables)
{
    for (size_t i = 0; i < variables.count; i++) {
        buffer_printf(out, "%s=", variables.items[i].name);
        append_with_nul(out, variables.items[i].value);
    }
}

/* A sandbox's variables are fewer than a socket holds, so one write takes them all. */
static void on_caller(uv_poll_t *watch, int status, int events)
{
    AUTO_CLOSE int caller = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (caller < 0) {
        return;
    }
    trust_settle();
    const struct bind_request *identity = identity_get();
    AUTO_BUFFER answer = {0};
    append_with_nul(&answer, identity == NULL ? "" : identity->sandbox_id);
    append_variables(&answer, trust_variables());
    if (identity != NULL) {
        append_variables(&answer, identity->env);
    }
    send(caller, answer.data, answer.size, MSG_NOSIGNAL);
}

bool announcer_setup(struct error *err)
{
    static uv_poll_t watch;
    const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = ADDRESS};
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + sizeof(ADDRESS) - 1;
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        return error_system(err, errno, "cannot listen for the sandbox's own programs");
    }
    uv_poll_init(uv_default_loop(), &watch, listener);
    uv_poll_start(&watch, UV_READABLE, on_caller);
    return true;
}
