/* envd's two services, over the Connect protocol with JSON.
 *
 * A method is served once the caller is admitted: request->guest is set, and so is request->json
 * unless the client streams. */
#pragma once

#include "web/request.h"

enum rpc_kind {
    RPC_UNARY,
    RPC_SERVER_STREAM,
    RPC_CLIENT_STREAM, /* the body is still paused */
};

/* A table of methods ends with {0}. */
struct rpc_method {
    const char *path;
    step_fn serve;
    enum rpc_kind kind;
};

#define PROCESS_SERVICE "/process.Process/"
#define FILESYSTEM_SERVICE "/filesystem.Filesystem/"

extern const struct rpc_method process_methods[];
extern const struct rpc_method process_output_methods[];
extern const struct rpc_method process_input_methods[];
extern const struct rpc_method filesystem_methods[];
extern const struct rpc_method watch_methods[];

bool rpc_is_call(const struct http_request *http);
bool rpc_is_stream(const struct http_request *http);

/* The user whom the call is for. Leaves `*user` alone if it names none. */
bool rpc_read_user(struct request *request, const char **user, struct error *err);

/* The file that the call's `field` names, for that user. */
bool rpc_read_place(struct request *request, const char *field, struct file_place *place,
                    struct error *err);

/* The `process` of a message. The result borrows from it. */
bool rpc_read_selector(const json_t *message, struct process_selector *selector, struct error *err);

/* A file_reply_fn that answers {}. */
void rpc_reply_nothing(struct request *request, const void *reply);
