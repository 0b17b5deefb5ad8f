/* The start line and headers of a message. */
#pragma once

#include <http_parser.h> /* its names for statuses */

#include "headers.h"

enum http_direction {
    HTTP_REQUESTS,
    HTTP_RESPONSES,
};

/* Starts zeroed. */
struct http_head {
    char *method; /* these two in a request */
    char *target;
    int status; /* in a response */
    struct header_list headers;
    int64_t content_length; /* as declared, or HTTP_STREAMED; 0 for a request that has no body */
    bool chunked;
    bool keep_alive;
    bool is_http_1_0;
};

/* Parses a whole HTTP/1 head, whose every line is known to end in CRLF and to hold no other
 * control character than a tab. It refuses whatever two parsers could read differently. The caller
 * frees `head` even on failure. */
bool http_head_parse(enum http_direction direction, struct bytes text, struct http_head *head,
                     struct error *err);

void http_head_free(struct http_head *head);

/* Whether a response of that status can have a body. */
bool http_status_has_body(int status);
