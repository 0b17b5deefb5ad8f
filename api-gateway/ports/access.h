/* Who may reach a sandbox's port by its host name or by routing headers, on every surface.
 *
 *   the port's exposure   who
 *   open and public       anyone
 *   open and private      whoever holds the sandbox's port token
 *   closed                nobody
 *   none                  anyone if the sandbox's ingress is public, or else as for private
 */
#pragma once

#include "common/host/digest.h"
#include "web/request.h"

/* Either may carry the token. */
#define PORT_TOKEN_HEADER "warren-port-token"
#define E2B_PORT_TOKEN_HEADER "e2b-traffic-access-token"

/* The code interpreter runs a cell only for a caller of whom the proxy says this. */
#define HAS_ACCESS_HEADER "warren-has-access"

enum {
    INTERPRETER_PORT = 49999,
};

struct digest port_token(const struct sandbox_record *sandbox);

/* The table above. `exposure` and `token` may be NULL. Fails with ERR_FORBIDDEN. */
bool port_check_access(const struct sandbox_record *sandbox, uint16_t port,
                       const struct port_exposure *exposure, const char *token, struct error *err);

/* A step (web/steps.h) that follows with_sandbox. It applies that check to the request. */
void with_port_access(struct request *request, uint16_t port, step_fn next);
