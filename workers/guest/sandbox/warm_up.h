#pragma once

#include "common/stream/stream.h"

/* A method: see methods.h. */
void warm_up_serve(struct stream *stream, const void *request);
