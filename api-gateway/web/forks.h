/* What a fork asks of the broker, on every surface. */
#pragma once

#include "request.h"

/* Reads the body's `count`, which defaults to 1, and names that many children. The list lives as
 * long as the request. */
bool fork_read_children(struct request *request, struct fork_child_list *children,
                        struct error *err);
