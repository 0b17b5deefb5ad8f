#include "methods.h"

#include <inttypes.h>

#include "common/core/list.h"
#include "common/core/memory.h"
#include "files/files.h"
#include "ports/ports.h"
#include "process/control.h"
#include "sandbox/bind.h"
#include "sandbox/identity.h"
#include "sandbox/stats.h"
#include "sandbox/trust.h"
#include "sandbox/warm_up.h"
#include "sandbox/workload.h"

static const method_fn methods[] = {
    [METHOD_WARM_UP] = warm_up_serve,
    [METHOD_PREPARE_SNAPSHOT] = bind_serve_prepare_snapshot,
    [METHOD_FREEZE] = bind_serve_freeze,
    [METHOD_BIND] = bind_serve,
    [METHOD_SET_CLOCK] = bind_serve_set_clock,
    [METHOD_TRUST] = bind_serve_trust,
    [METHOD_START_TEMPLATE] = bind_serve_start_template,
    [METHOD_ATTACH] = control_serve_attach,
    [METHOD_INPUT] = control_serve_input,
    [METHOD_SIGNAL] = control_serve_signal,
    [METHOD_RESIZE] = control_serve_resize,
    [METHOD_GET_PROCESS] = control_serve_get,
    [METHOD_LIST_PROCESSES] = control_serve_list,
    [METHOD_GET_STATS] = stats_serve,
    [METHOD_STAT_FILE] = files_stat,
    [METHOD_LIST_FILES] = files_list,
    [METHOD_READ_FILE] = files_read,
    [METHOD_WRITE_FILE] = files_write,
    [METHOD_MAKE_FOLDER] = files_make_folder,
    [METHOD_MOVE_FILE] = files_move,
    [METHOD_REMOVE_FILE] = files_remove,
    [METHOD_PACK] = files_pack,
    [METHOD_UNPACK] = files_unpack,
    [METHOD_WATCH] = files_watch,
    [METHOD_CREATE_WATCHER] = files_create_watcher,
    [METHOD_POLL_WATCHER] = files_poll_watcher,
    [METHOD_REMOVE_WATCHER] = files_remove_watcher,
    [METHOD_SET_CHANGE_LOG] = files_set_change_log,
    [METHOD_LIST_CHANGES] = files_list_changes,
    [METHOD_CONNECT] = ports_connect,
};

/* A client's request that came while the workload was frozen. Serving it then would dirty the
 * flushed disk, or start a child that never reaches execve. */
struct held_request {
    TAILQ_ENTRY(held_request) link;
    struct stream *stream;
    method_fn method;
    void *request;
};

static TAILQ_HEAD(, held_request) held_requests = TAILQ_HEAD_INITIALIZER(held_requests);

static void free_held(struct held_request *held)
{
    TAILQ_REMOVE(&held_requests, held, link);
    free(held->request);
    free(held);
}

static void on_held_end(void *context, const struct error *err)
{
    struct held_request *held = context;
    stream_close(held->stream, NULL);
    free_held(held);
}

static void hold(struct stream *stream, method_fn method, void *request)
{
    static const struct stream_handler handler = {.on_end = on_held_end};
    struct held_request *held = NEW(struct held_request);
    *held = (struct held_request){.stream = stream, .method = method, .request = request};
    TAILQ_INSERT_TAIL(&held_requests, held, link);
    stream_set_handler(stream, &handler, held);
    stream_pause(stream);
}

static void serve_held(void)
{
    static const struct stream_handler no_handler;
    struct held_request *held = NULL;
    TAILQ_FOREACH_SAFE(held, &held_requests, link, next) {
        stream_set_handler(held->stream, &no_handler, NULL);
        stream_resume(held->stream);
        held->method(held->stream, held->request);
        free_held(held);
    }
}

static bool serve(struct stream *stream, const struct stream_opening *opening, struct error *err)
{
    const struct method_kind *kind = method_kind_of(opening->method);
    if (kind == NULL || opening->method >= COUNT_OF(methods) || methods[opening->method] == NULL) {
        return error_set(err, ERR_UNSUPPORTED,
                         "this sandbox's agent (version %s) lacks method %" PRIu64, WARREN_VERSION,
                         opening->method);
    }
    if (kind->caller != WORKER_ONLY && identity_get() == NULL) {
        return error_set(err, ERR_NOT_READY, "the sandbox is still being created");
    }
    AUTO_FREE void *request = message_decode(kind->request(), opening->body, err);
    if (request == NULL) {
        return false;
    }
    if (kind->caller != WORKER_ONLY && workload_is_frozen()) {
        hold(stream, methods[opening->method], TAKE(request));
        return true;
    }
    methods[opening->method](stream, request);
    if (!workload_is_frozen()) {
        serve_held();
    }
    return true;
}

void methods_dispatch(void *context, struct stream *stream, const struct stream_opening *opening)
{
    struct error err;
    trust_settle();
    if (!serve(stream, opening, &err)) {
        stream_close(stream, &err);
    }
}
