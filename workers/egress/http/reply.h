/* An origin's response on its way to the guest, with its secrets masked. */
#pragma once

#include "borders.h"
#include "common/http/gzip.h"
#include "common/http/http.h"
#include "common/http/upstream.h"
#include "mask.h"

/* Starts zeroed, but for the first two. */
struct reply {
    struct http_exchange *exchange; /* borrowed */
    struct mask mask;
    bool is_blocked; /* until its owner hears on_drain, and clears this */
    uint64_t size;   /* of the body so far */

    struct gzip_reader *gzip; /* or NULL */
    struct borders borders;
    uint64_t margin;       /* left to cut from the front */
    uint64_t limit;        /* of `size` */
    struct timer *silence; /* releases what the mask holds; NULL if that is never waited for */
};

enum reply_state {
    REPLY_GOES_ON,
    REPLY_IS_WHOLE, /* trailers and all: finish the exchange */
    REPLY_FAILED,
};

/* Passes on what the call has, as far as the guest has room. The call has its head. */
enum reply_state reply_advance(struct reply *reply, struct http_call *call, struct error *err);

void reply_free(struct reply *reply);
