/* The methods that act on processes: see methods.h. */
#pragma once

#include "common/stream/stream.h"

void control_serve_attach(struct stream *stream, const void *request);
void control_serve_input(struct stream *stream, const void *request);
void control_serve_signal(struct stream *stream, const void *request);
void control_serve_resize(struct stream *stream, const void *request);
void control_serve_get(struct stream *stream, const void *request);
void control_serve_list(struct stream *stream, const void *request);
