/* Streams and calls to a sandbox's guest, over one link to each worker. */
#pragma once

#include "common/stream/stream.h"
#include "waking.h"

/* The way to a guest. A plain value, to be copied freely. */
struct guest {
    char sandbox_id[ID_MAX + 1];
    char tenant[ID_MAX + 1];
    char node[ID_MAX + 1];
    char address[ADDRESS_MAX + 1];
    /* Yours to set before opening a stream: see stream_opening in schemas/messages/guest.def. */
    char request_id[ID_MAX + 1];
    bool end_on_pause;
    bool passive;
};

/* `guest` is borrowed, and NULL on failure. */
typedef void (*guest_fn)(void *context, const struct guest *guest, const struct error *err);

/* Wakes the sandbox if its policy has that `use` do so, and waits for one that is on its way to
 * running. Fails with ERR_NO_SANDBOX, with ERR_NOT_RUNNING in another
 * state than `running`, or with ERR_NOT_READY if the wait is too long. */
void guest_find(const char *tenant, const char *sandbox_id, enum sandbox_use use, guest_fn done,
                void *context);

/* The same from a record just read, which usually saves asking Redis anything. */
void guest_reach(const struct sandbox_record *sandbox, enum sandbox_use use, guest_fn done,
                 void *context);

/* Never NULL: a failure ends the stream. `request` has the method's type, and is encoded now. */
struct stream *guest_open(const struct guest *guest, enum method method, const void *request);

/* One request and its reply, within a time limit. It fails if the sandbox is paused meanwhile. */
void guest_call(const struct guest *guest, enum method method, const void *request, reply_fn done,
                void *context);

/* A request whose outcome does not matter. If the sandbox is paused, it waits for it. */
void guest_tell(const struct guest *guest, enum method method, const void *request);
