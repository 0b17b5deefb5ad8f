/* Which server to talk to, with which key. */
#pragma once

#include <curl/curl.h>

#include "common/core/error.h"

struct server {
    char *url; /* without a slash at the end */
    char *key;
    bool is_loopback;
};

/* The URL is `url_flag`, else WARREN_URL, else that of a local `warren up`. The key is
 * WARREN_API_KEY, else that of the local `warren up` which has that very URL. */
bool server_find(const char *url_flag, struct server *found, struct error *err);
void server_free(struct server *found);

/* The one that all requests go to. */
extern struct server server;

/* A libcurl handle for that path, set up as every connection to the server must be. libcurl
 * describes failures in `reason`, which must last as long as the handle. */
CURL *server_open(const char *path, char reason[CURL_ERROR_SIZE]);

/* Explains a failure of libcurl's, and returns false. */
bool server_failure(CURLcode code, const char *reason, struct error *err);
