/* Steps that handlers share. Each either fails the request or goes on with `next`:
 *
 *     static void handle_kill(struct request *request)  { with_guest(request, send_kill); }
 *     static void send_kill(struct request *request)    { guest_call(request->guest, ...); }
 *
 * The sandbox is request->sandbox_id if the handler has set that, and otherwise the path's
 * {sandbox_id}. It must belong to request->tenant. On an open route, where there is no tenant yet,
 * use with_sandbox, check one of the sandbox's tokens, and only then use with_guest. */
#pragma once

#include "request.h"

/* Sets request->sandbox_id, and checks its form. */
bool request_name_sandbox(struct request *request, struct error *err);

/* Sets request->sandbox. */
void with_sandbox(struct request *request, step_fn next);

/* Sets request->guest, and request->sandbox if need be. It waits and fails as guest_find does,
 * and claims one of the tenant's streams (claims.h). */
void with_guest(struct request *request, step_fn next);

/* Opens a stream to request->guest, which is closed when the request ends. */
struct stream *request_open_stream(struct request *request, enum method method,
                                   const void *message);
