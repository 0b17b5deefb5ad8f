/* One JSON-RPC message of MCP, in either of the protocol's eras: the one that begins with an
 * `initialize`, and the one in which every request names its revision. */
#pragma once

#include "web/request.h"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_REVISION = -32022,
    RPC_CANCELED = -32800,
};

/* It lives as long as its request, and borrows from that. */
struct rpc_message {
    struct request *request;
    json_t *id; /* NULL in a notification */
    const char *method;
    json_t *params;
    bool is_self_contained; /* it names its revision */
};

/* NULL if the body needed no more than the answer that this has given, which ends the request. */
struct rpc_message *mcp_read_message(struct request *request);

/* The revision that an `initialize` agrees on. `wanted` may be NULL. */
const char *mcp_agree_revision(const char *wanted);

/* These return new references. */
json_t *mcp_revisions(void);
json_t *mcp_server_info(void);

/* Both end the request. The first takes the reference. */
void mcp_reply(struct rpc_message *message, json_t *result);
PRINTF_LIKE(3)
void mcp_refuse(struct rpc_message *message, enum rpc_code code, const char *format, ...);
