/* A JSON request to the native API. It carries an idempotency key, and is repeated for a few
 * seconds while its failure is one that may pass. */
#pragma once

#include <jansson.h>

#include "common/core/error.h"

/* All of it is copied. */
struct call_options {
    const char *method;
    const char *path;            /* encoded, with its query */
    const json_t *body;          /* or NULL */
    const char *idempotency_key; /* NULL: a new one */
    bool prefer_wait;            /* the server may hold its answer briefly for the operation */
    bool once;                   /* a repeat could take effect twice */
};

/* `answer` is a borrowed object, and NULL on failure. The call is already gone. */
typedef void (*answer_fn)(void *context, json_t *answer, const struct error *err);

struct call;

struct call *call_start(const struct call_options *options, answer_fn done, void *context);

/* Its callback never runs. Takes NULL. */
void call_cancel(struct call *call);

/* Waits for the answer, which is the caller's. A request that is under way gets a moment to finish
 * after an interrupt, so that the caller learns what it has to clean up. */
json_t *call_wait(const struct call_options *options, struct error *err);

/* The items of every page of a list, as an array. `path` has a query, if only "?". */
json_t *call_list(const char *path, struct error *err);
