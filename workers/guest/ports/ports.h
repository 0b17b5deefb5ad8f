/* CONNECT: joins a stream to a TCP port of the guest's own loopback. */
#pragma once

#include "common/stream/stream.h"

/* A method_fn. */
void ports_connect(struct stream *stream, const void *request);
