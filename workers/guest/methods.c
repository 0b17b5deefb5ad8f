#include "methods.h"

#include <inttypes.h>

#include "common/core/memory.h"
#include "sandbox/identity.h"

static const method_fn methods[] = {
    [METHOD_WARM_UP] = NULL,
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
