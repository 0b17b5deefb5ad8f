/* An emulator translates code on first use, and a restored guest copies each page on first write.
 * WARM_UP pays for both before a client is waiting. Its commands take the road that a client's
 * do: the agent calls itself over a private mux, as the usual user and in that user's home. */
#include "warm_up.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bind.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/stream/mux.h"
#include "identity.h"
#include "process/control.h"
#include "process/process.h"
#include "startup.h"
#include "user.h"
#include "workload.h"

#define PROCESS_ID "warm-up"
/* A start command that leaves a script here lets its processes run it in a pooled VM. */
#define REHEARSAL_PATH "/dev/shm/warren-rehearsal"
#define USUAL_UID "1000"

enum {
    TIMEOUT_MS = 30000,
};

/* Run once, before the template's snapshot, so that all its sandboxes share these files' pages.
 * None of it reads a profile. An image may lack any of the programs, which does no harm. */
static const char script_for_boot[] = "bash -c :; python3 -I -B -c pass; id; exec true";
static const char script_for_pool[] = "echo; exec true";

struct warm_up {
    struct stream *stream;
    struct mux *caller;
    struct mux *server;
};

static void on_stream(void *context, struct stream *stream, const struct stream_opening *opening)
{
    struct error err;
    AUTO_FREE struct attach_request *request = MESSAGE_DECODE(attach_request, opening->body, &err);
    if (request == NULL) {
        stream_close(stream, &err);
        return;
    }
    control_serve_attach(stream, request);
}

static void on_broken(void *context, const struct error *err)
{
    struct warm_up *warm_up = context;
    mux_close(TAKE(warm_up->caller), err);
    mux_close(TAKE(warm_up->server), err);
}

/* An image need have neither a shell, nor a home that its user may enter. */
static bool is_quirk_of_image(const struct error *err)
{
    return err->code == ERR_NO_PROGRAM || text_equal(err->detail, "cwd");
}

static void on_command_done(void *context, const void *reply, const struct error *err)
{
    AUTO_FREE struct warm_up *warm_up = context;
    mux_close(warm_up->caller, NULL);
    mux_close(warm_up->server, NULL);
    process_forget(PROCESS_ID);
    struct error failure;
    if (startup_has_begun() && !workload_freeze(&failure)) {
        stream_close(warm_up->stream, &failure);
    } else {
        stream_answer(warm_up->stream, NULL, err == NULL || is_quirk_of_image(err) ? NULL : err);
    }
}

static void run_script(struct warm_up *warm_up, const char *script)
{
    struct user user;
    struct error no_such_user;
    const char *argv[] = {"sh", "-c", script};
    struct attach_request request = {
        .process.id = PROCESS_ID,
        .command.argv = {argv, COUNT_OF(argv)},
        .command.user = user_find(USUAL_UID, &user, &no_such_user) ? user.name : "root",
        .command.timeout_ms = TIMEOUT_MS,
    };
    struct stream_opening opening = {.method = METHOD_ATTACH};
    stream_await(mux_open(warm_up->caller, &opening, &request), 0, on_command_done, warm_up);
}

static const char *choose_script(void)
{
    static bool has_booted;
    if (startup_has_begun()) {
        return ". " REHEARSAL_PATH;
    }
    const char *script = has_booted ? script_for_pool : script_for_boot;
    has_booted = true;
    return script;
}

/* It thaws the workload, as a bind does. */
static bool begin(struct stream *stream, struct error *err)
{
    if (!bind_rehearse(err)) {
        return false;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        return error_system(err, errno, "cannot make a socket pair");
    }
    struct warm_up *warm_up = NEW(struct warm_up);
    warm_up->stream = stream;
    struct mux_options options = {.on_broken = on_broken, .context = warm_up, .max_streams = 1};
    warm_up->caller = mux_new(wire_from_descriptor(ends[0]), &options);
    options.on_stream = on_stream;
    warm_up->server = mux_new(wire_from_descriptor(ends[1]), &options);
    run_script(warm_up, choose_script());
    return true;
}

void warm_up_serve(struct stream *stream, const void *request)
{
    struct error err;
    if (identity_get() != NULL || (startup_has_begun() && access(REHEARSAL_PATH, R_OK) != 0)) {
        /* The snapshot holds a workload, which must stay frozen until BIND. */
        stream_close(stream, NULL);
    } else if (!begin(stream, &err)) {
        stream_close(stream, &err);
    }
}
