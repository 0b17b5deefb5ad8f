/* One call of a tool. A tool is a chain of steps, each of which either ends the call or asks the
 * native API once. It does so under the client's own key, so every rule, quota and log applies. */
#pragma once

#include "rpc.h"
#include "scope.h"

struct tool_call;

typedef void (*tool_fn)(struct tool_call *call);

/* It lives as long as its request. */
struct tool_call {
    struct rpc_message *message;
    struct request *request;
    const struct scope *scope;
    const json_t *arguments;
    const char *sandbox_id; /* checked against the scope, if the tool takes one */
    void *state;            /* the tool's own */

    /* The API's last answer. */
    struct buffer answer_bytes;
    json_t *answer; /* NULL unless it is a JSON object */

    /* The result so far. The text comes first. */
    struct buffer text;
    json_t *images;
    bool is_error;

    /* For call.c itself. */
    TAILQ_ENTRY(tool_call) link;
    struct http_inner *inner;
    tool_fn next;
    tool_fn after_operation;
};

struct tool_call *call_new(struct rpc_message *message, const struct scope *scope,
                           const json_t *arguments);

/* Goes on with `next` after a success, and otherwise ends the call with the API's error. `path` is
 * below the call's sandbox unless it begins with "/v1/". Takes the reference to `body`, or NULL. */
void call_api(struct tool_call *call, const char *method, const char *path, json_t *body,
              tool_fn next);

/* The same for a call that makes an operation, which becomes the answer once it has succeeded. */
void call_operate(struct tool_call *call, const char *method, const char *path, json_t *body,
                  tool_fn next);

/* A string of the answer or of its parts, or "". `path` is as in fields.h. */
const char *answer_text(const json_t *object, const char *path);
uint64_t answer_number(const json_t *object, const char *path);

/* Takes the reference to `base64`. */
void call_add_image(struct tool_call *call, const char *media_type, json_t *base64);

/* Both end the request. A failure is a result too, so that the model can read it. */
void call_finish(struct tool_call *call);
void call_fail(struct tool_call *call, const struct error *err);

/* Ends the call with that id, if the sender of `request` has one under way at this gateway. */
void call_cancel(const struct request *request, const json_t *id);
