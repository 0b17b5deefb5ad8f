/* Hands each new stream to the function that serves its method. */
#pragma once

#include "common/stream/stream.h"

/* Serves one method of schemas/streams.def, on the loop. It owns `stream`. `request` has the type
 * that the table gives, and is borrowed for the length of the call. */
typedef void (*method_fn)(struct stream *stream, const void *request);

/* A mux's on_stream. Until the first BIND, it refuses all but the worker's own methods. While
 * the workload is frozen, the others wait. */
void methods_dispatch(void *context, struct stream *stream, const struct stream_opening *opening);
