/* Answers a request with a folder's entries, as {"entries": [...]}. */
#pragma once

#include "call.h"

struct listing_style {
    json_t *(*view)(const struct file_entry *entry); /* a new reference */
    /* Optional, in place of request_fail. More than the request's limit is ERR_TOO_LARGE. */
    void (*on_failure)(struct request *request, const struct error *err);
};

/* As file_call. It uses request->state. */
void file_list(struct request *request, const struct file_list_request *list,
               const struct listing_style *style);
