/* Streams a guest's file as a request's response, and ends the request. Each needs request->guest.
 *
 * The bytes are untrusted, so they carry `Content-Security-Policy: sandbox` and nosniff. A failure
 * before the first byte goes to request_fail, and a later one breaks the response off. Add any
 * header of your own first. */
#pragma once

#include "web/request.h"

/* The whole file, or what the request's Range header asks for. */
void download_file(struct request *request, const struct file_place *file);

/* Exactly what `read` asks for, with status 200. */
void download_span(struct request *request, const struct file_read_request *read);

void download_archive(struct request *request, const struct pack_request *pack);

/* http_start with those headers, for a guest's bytes that come from elsewhere. */
void download_start(struct http_exchange *exchange, int status, const char *content_type,
                    int64_t length);
