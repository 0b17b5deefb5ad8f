/* The client's end of HTTP/1.1, for a proxy. It does no I/O, and trusts nothing that it reads.
 *
 * It serves one request. The response may be read while the request's body is still being sent. */
#pragma once

#include "reader.h"

struct http_client_request {
    const char *method;
    const char *target; /* the path and query, still percent-encoded */
    const char *host;
    /* Those that http_is_forwardable refuses are left out, as are Host and Expect. */
    const struct http_header *headers;
    size_t header_count;
    int64_t content_length; /* or HTTP_STREAMED */
    const char *upgrade;    /* the protocol to ask for, or NULL */
    bool keep_alive;        /* whether the connection may serve another request */
    bool wants_trailers;
    bool expects_continue;
};

/* Starts zeroed. */
struct http_client {
    struct http_reader reader; /* reader.head is the response's, from the HEAD event on */

    int64_t unsent; /* of the request's body, or HTTP_STREAMED */
    bool asked_to_upgrade;
    bool asked_to_keep_alive;
    bool upgraded;
    bool has_head;
    bool response_ended;
    bool was_told_to_continue;
    unsigned interim_responses;
};

/* Fails with ERR_INVALID if any part could split the request. */
bool http_client_check(const struct http_client_request *request, struct error *err);

/* Whether the request's header of that name goes to the server as it is. */
bool http_client_sends(const struct http_client_request *request, const char *name);

/* Whether the request has a Content-Length. */
bool http_client_declares_length(const struct http_client_request *request);

/* These three append to `out` what must be sent. */

/* Appends nothing if http_client_check fails. */
bool http_client_start(struct http_client *client, const struct http_client_request *request,
                       struct buffer *out, struct error *err);

/* Bytes past the declared length are dropped. After a 101 they all go as they are. */
void http_client_write(struct http_client *client, struct bytes bytes, struct buffer *out);
void http_client_finish(struct http_client *client, struct buffer *out);

/* Like http_reader_next, but it skips interim responses and fails with ERR_PROTOCOL. After a 101,
 * the rest of the connection is the body. Call it until NEED_MORE, END or FAILED, or until your
 * sink is full, and keep what is left of `input` for the next call. */
enum http_event http_client_read(struct http_client *client, struct bytes *input,
                                 struct bytes *body, struct error *err);

/* For when the server has closed, and all input has been read: whether the response is whole.
 * A body that ends this way gets no END event. */
bool http_client_on_closed(const struct http_client *client, struct error *err);

/* Whether the connection may now serve another request, provided that no input is left over. */
bool http_client_can_reuse(const struct http_client *client);

/* Leaves it zeroed. */
void http_client_free(struct http_client *client);

/* Whether a proxy may pass on the header of that name from among `headers`: it is neither about
 * framing or the connection, nor named by Connection. */
bool http_is_forwardable(const struct http_header *headers, size_t count, const char *name);
