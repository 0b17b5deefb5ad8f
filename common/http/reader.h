/* Reads HTTP/1 messages from hostile bytes, and does no I/O.
 *
 * The caller pulls one event at a time, so to pause is simply not to ask. Each message gives a
 * HEAD, any number of BODY events and an END, however its bytes are split. */
#pragma once

#include "head.h"

enum http_event {
    HTTP_EVENT_NEED_MORE, /* all the input is used up */
    HTTP_EVENT_HEAD,
    HTTP_EVENT_BODY,
    HTTP_EVENT_END,
    HTTP_EVENT_FAILED, /* ERR_TOO_LARGE for a head past its limits, else ERR_INVALID */
};

enum http_reader_state {
    READER_HEAD,
    READER_DATA,
    READER_UNTIL_CLOSE,
    READER_CHUNK_SIZE,
    READER_CHUNK_DATA,
    READER_CHUNK_END,
    READER_TRAILERS,
    READER_COMPLETE, /* only the END event is left */
    READER_FAILED,
};

/* Starts zeroed, but for its direction. */
struct http_reader {
    enum http_direction direction;
    bool answers_head;     /* the responses are to a HEAD request, and so have no body */
    struct http_head head; /* from its event until the next HEAD event; the caller may take it */
    struct header_list trailers; /* a response's, likewise from its END event */

    enum http_reader_state state;
    struct buffer lines; /* the head, chunk size or trailers so far */
    size_t line_start;
    uint64_t remaining; /* of the body or chunk */
};

/* Takes bytes from the front of `input`. With a BODY event, `body` is a part of them. */
enum http_event http_reader_next(struct http_reader *reader, struct bytes *input,
                                 struct bytes *body, struct error *err);

/* Whether a part of a head has been read. */
bool http_reader_is_in_head(const struct http_reader *reader);

void http_reader_free(struct http_reader *reader);
