#pragma once

#include "connection.h"

/* Serves HTTP/1 or HTTP/2, whichever the client turns out to speak. */
void http_serve_either(struct connection *connection);
