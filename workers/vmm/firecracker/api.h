/* A client of Firecracker's API. Requests are queued, and then sent one after another.
 *
 * An API that closes or talks nonsense just falls silent. Its process is then about to exit, which
 * says more, or will be killed at the deadline of its call. */
#pragma once

#include <jansson.h>

#include "common/core/buffer.h"

#define API_SOCKET_FILE "api.sock"

struct api;

/* `answer` is the last request's, borrowed, and may be NULL. A refusal drops the rest. */
typedef void (*api_fn)(void *context, const json_t *answer, const struct error *err);

/* Borrows `folder`, which holds API_SOCKET_FILE. */
struct api *api_new(const char *folder, void *context);

/* No callback runs afterwards. Not from its own. */
void api_free(struct api *api);

/* Borrows `method`, and takes `body`, which is NULL for a GET. */
void api_queue(struct api *api, const char *method, const char *path, json_t *body);

/* At least one request must be queued. */
void api_send(struct api *api, api_fn done);

/* Appends what is queued, as text. */
void api_describe(const struct api *api, struct buffer *out);
