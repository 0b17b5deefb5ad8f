/* Pages of a list: the query's `limit` and `cursor`, and the reply {data, next_cursor}. */
#pragma once

#include "web/request.h"

/* It lives as long as its request. */
struct page {
    struct request *request;
    size_t limit;
    const char *after; /* the position that the cursor holds, or NULL */
    json_t *items;
};

struct page *page_open(struct request *request, struct error *err);

/* Takes the reference. */
void page_add(struct page *page, json_t *item);

/* Ends the request. `last` is the position to go on from, of up to LABEL_MAX bytes, or NULL. */
void page_send(struct page *page, const char *last);

/* Ends the request with a list that is short enough to have no pages. Takes the reference. */
void page_send_whole(struct request *request, json_t *items);
