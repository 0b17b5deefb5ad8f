#include "steps.h"

#include "claims.h"
#include "cluster/sandboxes.h"
#include "common/core/text.h"

bool request_name_sandbox(struct request *request, struct error *err)
{
    if (request->sandbox_id == NULL) {
        request->sandbox_id = request_parameter(request, "sandbox_id");
    }
    return id_is_valid(request->sandbox_id, SANDBOX_ID_PREFIX) ||
           error_invalid(err, "sandbox_id", "'%.64s' is not a sandbox's id", request->sandbox_id);
}

static void read_sandbox(struct request *request, reply_fn done)
{
    struct error err;
    if (request_name_sandbox(request, &err)) {
        sandbox_get(request->tenant, request->sandbox_id, done, request);
    } else {
        request_fail(request, &err);
    }
}

/* On failure the request has ended. */
static bool keep_sandbox(struct request *request, const void *sandbox, const struct error *err)
{
    if (err != NULL) {
        request_fail(request, err);
        return false;
    }
    request->sandbox = request_keep(request, message_copy(sandbox_record_type(), sandbox));
    return true;
}

static void on_sandbox(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (keep_sandbox(request, reply, err)) {
        request->next(request);
    }
}

void with_sandbox(struct request *request, step_fn next)
{
    request->next = next;
    read_sandbox(request, on_sandbox);
}

static void on_guest(void *context, const struct guest *guest, const struct error *err)
{
    struct request *request = context;
    if (err != NULL) {
        request_fail(request, err);
        return;
    }
    request->guest = REQUEST_NEW(request, struct guest);
    *request->guest = *guest;
    text_store(request->guest->request_id, sizeof(request->guest->request_id), request->id);
    request->next(request);
}

/* The claim comes first, so that it also bounds the requests that wait for a start or a wake. */
static void reach_guest(struct request *request)
{
    struct error err;
    request->tenant = request->sandbox->tenant;
    if (request_claim_stream(request, &err)) {
        guest_reach(request->sandbox, request->use, on_guest, request);
    } else {
        request_fail(request, &err);
    }
}

static void on_guests_sandbox(void *context, const void *reply, const struct error *err)
{
    struct request *request = context;
    if (keep_sandbox(request, reply, err)) {
        reach_guest(request);
    }
}

void with_guest(struct request *request, step_fn next)
{
    request->next = next;
    if (request->sandbox != NULL) {
        reach_guest(request);
    } else {
        read_sandbox(request, on_guests_sandbox);
    }
}

static void close_stream(void *stream)
{
    stream_close(stream, NULL);
}

struct stream *request_open_stream(struct request *request, enum method method, const void *message)
{
    struct stream *stream = guest_open(request->guest, method, message);
    request_defer(request, close_stream, stream);
    return stream;
}
