#include "methods.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "files/files.h"
#include "ports/ports.h"
#include "sandbox/identity.h"

static const method_fn methods[] = {
    [METHOD_WARM_UP] = NULL,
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
    methods[opening->method](stream, request);
    return true;
}

void methods_dispatch(void *context, struct stream *stream, const struct stream_opening *opening)
{
    struct error err;
    if (!serve(stream, opening, &err)) {
        stream_close(stream, &err);
    }
}
