/* Calls to a guest's file methods on behalf of a request. These take as long as the guest needs,
 * and fail with ERR_DISCONNECTED if the client goes or the request's sandbox is lost. */
#pragma once

#include "web/request.h"

enum {
    /* Of the parts of one call, as encoded. It bounds what a caller gathers from them. */
    FILE_CALL_PARTS_MAX = 16 * MIB,
};

/* How a call succeeds. `reply` has the method's type, and is borrowed. */
typedef void (*file_reply_fn)(struct request *request, const void *reply);

/* Borrowed for as long as the request lives. */
struct file_call {
    enum method method;
    /* Optional: each of the method's ENTRY, EVENT or CHANGE parts. It must not end the request.
     * They count against the tenant's memory (web/claims.h). */
    void (*on_item)(struct request *request, const void *item);
    file_reply_fn on_reply;
    /* Optional, in place of request_fail. */
    void (*on_failure)(struct request *request, const struct error *err);
};

/* Needs request->guest, and takes over the exchange's handler. `message` has the method's type,
 * and is encoded now. */
void file_call(struct request *request, const struct file_call *call, const void *message);

/* The same for WRITE_FILE or UNPACK, with the bytes at hand. */
void file_call_with_bytes(struct request *request, const struct file_call *call,
                          const void *message, struct bytes content);

/* The same on a BODY_STREAMED route, with the request's body as the bytes. If that breaks off, the
 * guest never sees EOF, and so commits nothing. */
void file_call_with_body(struct request *request, const struct file_call *call,
                         const void *message);

/* ---- For a caller that decodes the body itself, and so keeps the exchange's handler ---- */

struct file_session;

/* The session is freed just before on_reply or the failure, which may come at any time. `on_drain`
 * follows a write that returned false. */
struct file_session *file_upload_begin(struct request *request, const struct file_call *call,
                                       const void *message, step_fn on_drain);
bool file_upload_write(struct file_session *session, struct bytes bytes);
void file_upload_end(struct file_session *session);

/* Frees a session that has not finished, with no further callback. Takes NULL. */
void file_upload_cancel(struct file_session *session);
