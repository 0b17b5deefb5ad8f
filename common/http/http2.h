#pragma once

#include "connection.h"

/* Makes HTTP/2 the connection's protocol. */
void http2_serve(struct connection *connection);
