/* Which port of which sandbox a request is for. A host name PORT-LABEL.DOMAIN decides; under any
 * other, the headers E2b-Sandbox-Id and E2b-Sandbox-Port do. It does no I/O. */
#pragma once

#include "common/http/http.h"

enum {
    ENVD_PORT = 49983,
};

enum e2b_routing {
    ROUTED_NOWHERE, /* the request is for the API itself */
    ROUTED_BY_HOST,
    ROUTED_BY_HEADERS,
    ROUTED_BADLY, /* one of the headers is missing, or the port is not one */
};

struct e2b_target {
    enum e2b_routing routing;
    uint16_t port;          /* 0 unless it is routed well */
    char label[ID_MAX + 1]; /* E2B's id for the sandbox, as the client gave it */
};

struct e2b_target e2b_target_of(const struct http_request *http);
