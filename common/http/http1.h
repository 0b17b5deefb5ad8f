#pragma once

#include "connection.h"

/* Makes HTTP/1 the connection's protocol. Its present deadline holds for the first head. */
void http1_serve(struct connection *connection);
