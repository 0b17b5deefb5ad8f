/* Serves a numbered log: as one page, or followed as server-sent events.
 *
 * The owner reads what follows `position`, gives each entry to feed_add, and calls feed_continue.
 * For a follower, `read` is then called again once the client has caught up, and the request ends
 * here if the client has gone. */
#pragma once

#include "pages.h"

/* It lives as long as its request. */
struct feed {
    struct request *request;
    uint64_t position; /* of the last entry that the client has */
    size_t limit;      /* of entries for one read */
    bool follows;
    bool has_begun; /* the response has, so it is too late for request_fail */
    void *state;    /* the owner's own */

    /* For feed.c itself. */
    struct page *page;
    void (*read)(struct feed *feed);
    uint64_t poll_ms;
    struct timer *timer;
    bool is_behind;
    bool is_gone;
};

/* Reads `limit`, and the position from Last-Event-ID, `cursor` or `after`. A follower claims a
 * stream. The first read is the owner's to begin. */
struct feed *feed_open(struct request *request, void (*read)(struct feed *feed), uint64_t poll_ms,
                       struct error *err);

/* Begins a follower's response, as the next two do. */
void feed_begin(struct feed *feed);

/* Takes the reference to `entry`, into which the event's `name` may point. */
void feed_add(struct feed *feed, const char *name, uint64_t position, json_t *entry);

/* Sends the page, which ends the request; or reads again, at once if `has_more`. */
void feed_continue(struct feed *feed, bool has_more);

/* Ends a follower's request with a last event, whose reference it takes. */
void feed_end(struct feed *feed, const char *name, json_t *event);
