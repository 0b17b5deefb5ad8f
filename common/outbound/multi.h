/* Runs libcurl's transfers on the loop. */
#pragma once

#include <curl/curl.h>

typedef void (*multi_fn)(void *context, CURLcode result);

/* For the whole process. Further transfers wait their turn. */
void multi_limit_connections(long count);

/* Starts a prepared transfer, and takes its CURLOPT_PRIVATE. `done` runs once, when it ends. */
void multi_add(CURL *easy, multi_fn done, void *context);

/* Breaks the transfer off if it has not ended, and frees the handle. No callback runs later. */
void multi_release(CURL *easy);
